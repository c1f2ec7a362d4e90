import pytest
from pydantic import ValidationError

from toolshake.shadow import ShadowSettings


def test_shadows_are_off_by_default_and_names_may_be_one_string():
    settings = ShadowSettings(shadow_with="typos, casing")
    assert (settings.shadow, settings.shadow_with) == (0, ("typos", "casing"))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("shadow", 10),
        ("shadow", True),
        ("shadow", float("nan")),
        ("shadow_repeats", 0),
        ("shadow_budget", -1),
        ("shadow_concurrency", 0),
        ("shadow_rate", 0.5),
    ],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(ValidationError, match=key):
        ShadowSettings(**{key: value})
