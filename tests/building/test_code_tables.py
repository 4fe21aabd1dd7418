"""The rules that ship with the package name only codes of the installed release."""

from medlabel.building.code_tables import build_installed_table
from medlabel.dataset_scripts.terminology.releases import read_installed_release


def test_every_code_that_a_rule_returns_is_billable():
    table = build_installed_table()
    rules = table.coding_rules
    codes = {*rules["history_codes"], *rules["family_history_codes"], *(rule["code"] for rule in rules["combinations"])}
    codes |= {code for rule in rules["patterned_codes"] for _, code in rule["codes"] if code}
    assert codes - table.descriptions.keys() == set()


def test_table_and_release_agree():
    table, release = build_installed_table(), read_installed_release()
    assert table.descriptions == release.billable
    assert "S06.0X0A" in table.descriptions and "S06.1X7D" not in table.descriptions
    assert "E10" in table.get_excludes1("E11.9") and table.get_excludes1("E11.9") == release.get_excludes1("E11.9")
