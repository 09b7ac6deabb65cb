"""The as-applied record: from `boom` records to areas, litres and a map."""
