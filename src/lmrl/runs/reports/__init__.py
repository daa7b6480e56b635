"""Results for people to read: `report.html`, and tables in the terminal."""
