from interaudit.cli.main import main

main()
