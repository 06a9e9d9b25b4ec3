from interaudit.cli import main

main()
