"""A deployer's names, worked out by the rules in the Databricks CLI's `libs/iamutil` and `libs/textutil`."""

import pytest

from airflow_lakeflow.workspace.user_names import short_names

PRINCIPAL = "0a1b2c3d-0000-4000-8000-00000000beef"


@pytest.mark.parametrize(
    ("user", "display", "short", "domain_friendly"),
    [
        ("first..last-@example.com", None, "first_last", "first-last"),
        ("Ada.King@example.com", "Countess", "ada_king", "ada-king"),
        ("zoë.weiß@example.com", None, "zoë_weiß", "zoe-wei-"),
        (PRINCIPAL, "Deploy Bot", "deploy_bot", "deploy-bot"),
        (PRINCIPAL, None, "0a1b2c3d_0000_4000_8000_00000000beef", PRINCIPAL),
    ],
)
def test_short_names(user, display, short, domain_friendly):
    assert short_names(user, display) == {"short_name": short, "domain_friendly_name": domain_friendly}
