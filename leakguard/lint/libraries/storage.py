"""The calls that read settings, and those that save and read tables."""

from leakguard.lint.tables import listed

LOADS_SETTINGS = listed("load loads safe_load full_load unsafe_load")
FORMATS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("yaml", "omegaconf"), (".yaml", ".yml")),
    **dict.fromkeys(("json", "json5"), (".json",)),
    **dict.fromkeys(listed("toml tomli tomllib tomlkit"), (".toml",)),
}
SAVES_TABLE = listed("to_csv to_parquet to_pickle to_feather to_excel write_csv write_parquet")
READS_TABLE = {
    "pandas": listed("read_csv read_parquet read_pickle read_feather read_excel"),
    "polars": listed("read_csv read_parquet scan_csv scan_parquet"),
    "numpy": ("load",),
}
