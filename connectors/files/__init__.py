"""CSV and Parquet files, in and out."""
