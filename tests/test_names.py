import ast
from collections import Counter
from pathlib import Path

import pytest

import lipcmd_collect
from lipcmd_collect.names import name_matcher


def test_no_class_name_means_two_things():
    names = Counter(
        node.name.lstrip("_")
        for path in Path(lipcmd_collect.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("Good_Bye", "good bye"), ("May", "May"), ("MAY", None), ("cafe\u0301", "café")],
)
def test_a_typed_name_is_matched_only_where_one_is_meant(typed, meant):
    assert name_matcher(["good bye", "May", "may", "café"])(typed) == meant
