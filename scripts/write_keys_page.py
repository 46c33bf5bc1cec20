"""Writes docs/keys.md from the schema."""

from pathlib import Path

from closure.app.cli.help import keys_page

if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "keys.md").write_text(keys_page(), encoding="utf-8")
