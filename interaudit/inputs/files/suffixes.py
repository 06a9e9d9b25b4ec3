"""The file names that are read as data, by the kind of reader that takes them."""

KINDS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".dat", ".txt"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "xlsx"),
    **dict.fromkeys((".sav", ".zsav"), "sav"),
    **dict.fromkeys((".rdata", ".rda"), "rdata"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), "feather"),
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xpt",
    ".rds": "rds",
    ".zip": "zip",
}
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
