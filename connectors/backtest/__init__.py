"""What a backtest keeps on disk, and the tables and the report that it writes."""
