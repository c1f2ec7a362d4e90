import json

import jsonschema
import pytest
import yaml

from toolshake.rules import InputError, Rulebook
from toolshake.rules.policy.spec import json_schema
from toolshake.rules.rulebook import PACKS

RULE = "rules:\n  - id: a\n    tools: [t]\n    message: m\n"


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ("    requires: 'true'", 5, 'Did you mean "require"?'),
        ("    after:\n      tool: x\n      sames: [a]", 7, 'Did you mean "same"?'),
        ("    require: arg.n < 5", 5, 'Did you mean "args"?'),
        ("    require: amount < 5", 5, "write args.amount"),
        ("    require: args.n < 5 and true", 5, "Write &&"),
        ("    require: |\n      true\n      && lastest('a')", 7, 'Did you mean "latest"?'),
        ("    require:\n      - 'true'\n      - 1 + 1", 7, "not true or false"),
        ("    require: size(history.call) > 0", 5, 'Did you mean "calls"?'),
        ("    require: args.a.matches('(')", 5, "regular expression"),
        ("    require: ! args.a", 5, "quotes"),
        ("    require: !args.a", 5, "quotes"),
        ("    max_calls: 1\n    action: blok", 6, 'Did you mean "block"?'),
        ("    max_calls: true", 5, "integer"),
        ("    max_calls: 1\n    confirmed:", 6, "is empty"),
        ("    max_calls: 1\n    let: {now: '1'}", 6, "is taken"),
        ("    max_calls: 1\nnow: noon", 6, "expected a time"),
        ("    max_calls: 1\nerrors: (", 6, "regular expression"),
        ("    max_calls: 1\n    examples: [{args: {}}]", 6, "`expect` is missing"),
        ("    max_calls: 1\n    7: 1", 6, "7"),
        ("", 2, "checks nothing"),
        ("    max_calls: 1\n  - {id: a, tools: t, message: m, max_calls: 1}", 6, "also on line 2"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_hint(tmp_path, rest, line, words):
    (tmp_path / "p.yaml").write_text(RULE + rest + "\n")
    with pytest.raises(InputError) as caught:
        Rulebook([str(tmp_path / "p.yaml")])
    assert f"p.yaml, line {line}: " in str(caught.value)
    assert words in str(caught.value)


def test_the_committed_schema_is_current():
    committed = PACKS["airline"].with_name("policy.schema.json").read_text()
    assert json.loads(committed) == json_schema(), "run `toolshake rules schema` to renew it"


def test_the_schema_takes_the_packs_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json_schema())
    for path in PACKS.values():
        validator.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)))
    assert validator.is_valid(yaml.safe_load(RULE + "    after: x"))
    assert not validator.is_valid(yaml.safe_load(RULE + "    afer: x"))
