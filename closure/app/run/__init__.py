"""One run: its folder, its work, and the trained model that it leaves."""
