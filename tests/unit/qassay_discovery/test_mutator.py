"""The mutator, against Python's own parser and the operators' definitions."""

import ast
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay import QassayError
from qassay.v1.discovery_pb2 import MutateRequest
from qassay_discovery.mutator.mutants import mutate

START, END = "# EVOLVE-BLOCK-START", "# EVOLVE-BLOCK-END"
SNIPPETS = [
    "qc.cx(0, 1)",
    "é = 'ü→𝜃'; qc.ry(0.5, é[2])  # 3 ünï",
    "qc.h(1);",
    "if a: qc.x(3); b = 4",
    "if a:\n\tqc.z(1)\nelif b:\n\tc = 2\nelse:\n\tif d:\n\t\tpass",
    "for q in range(4):\n\t# why\n\tqc.rzz(1e-3, q, q + 1)",
    "@(\n\twrap(2)\n)\n@other\ndef f(a=1.5):\n\t'''Doc.'''\n\tglobal g\n\treturn 7",
    "s = '''é 1\n# 2 \\\n  qc.h(3)'''; t = u[4]",
    "s = f'''é{qc.h(5)}\n{a[1]:{2}}ü''' + v(6)",
    "if a: \\\n\tb = 1",
    "a = 1; \\\nb = 2",
    "a = 3 \\\n",
    "a = 1or 0xF.real if.5 else 1e999 + 2j + True + qc.ｈ(0x10)",
    "try:\n\tc.append('CX', [0, 1])\nexcept E:\n\traise\nfinally:\n\tc.append('C' 'Z')",
    "match a:\n\tcase [1, -2.5]:\n\t\tpass",
    "(qc\n\t.\n\tsdg\n)(64)",
    "class A:\n\tb = '\x0c\x1c\u2028'; c = 9",
    "# a comment \\",
    "",
]


def mutants(program, seed=0, count=64, **markers):
    request = MutateRequest(program=program, seed=seed, mutant_count=count, **markers)
    return list(mutate(request).mutations)


def single_edits(program, operator):
    found = [m for seed in range(8) for m in mutants(program, seed)]
    return {m.program for m in found if m.operators == [operator]}


@st.composite
def programs(draw):
    """Returns the text above a region, the region, and the text below."""
    blocks = st.lists(st.sampled_from(SNIPPETS), max_size=4)
    above, region, below = draw(blocks), ["z = 1", *draw(blocks)], draw(blocks)
    marked, nested = draw(st.booleans()), draw(st.booleans())
    indent, ending = (
        draw(st.sampled_from(["\t", "  "])),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
    )
    margin = draw(st.sampled_from(["", "\f"])) + indent * nested
    parts = [[*above, START], region, [END, *below]] if marked else [[], region, []]
    texts = [
        "".join(
            margin + line.replace("\t", indent) + ending
            for snippet in part
            for line in snippet.split("\n")
        )
        for part in parts
    ]
    texts[not marked] = f"def build():{ending}" * nested + texts[not marked]
    texts[0] = "\ufeff" * draw(st.booleans()) + texts[0]
    if draw(st.booleans()):
        texts[1 + marked] += margin + "last = 2"
    return texts


@settings(max_examples=150, deadline=None, derandomize=True)
@given(programs(), st.integers(0, 2**63 - 1))
def test_mutants_parse_differ_repeat_and_stay_in_the_region(parts, seed):
    program = "".join(parts)
    found = mutants(program, seed, 12)
    assert found == mutants(program, seed, 12)
    assert len({program, *(m.program for m in found)}) == len(found) + 1 > 1
    for mutant in found:
        assert mutant.program.startswith(parts[0]) and mutant.program.endswith(parts[2])
        assert 1 <= len(mutant.operators) <= 3 and mutant.description
        assert "\r" in program or "\r" not in mutant.program
        with warnings.catch_warnings(action="ignore"):
            ast.parse(mutant.program.removeprefix("\ufeff"))


@pytest.mark.parametrize(
    ("operator", "program", "expected"),
    [
        ("perturb_constant", "a = 0, 64, 65, 0.0", {"a = 1, 64, 65, 0.0", "a = 0, 63, 65, 0.0"}),
        ("perturb_constant", "é = '→', True, 1", {"é = '→', True, 0", "é = '→', True, 2"}),
        ("change_index", "a = 5 + b[0] + f(k=q + 99)", {
            "a = 5 + b[1] + f(k=q + 99)", "a = 5 + b[0] + f(k=q + 98)",
            "a = 5 + b[0] + f(k=q + 100)"}),
        ("change_index", "f(f'{g(1)}', 0)", {"f(f'{g(1)}', 1)"}),
        ("swap_statements", "a\r\n# stays\r\nb  # moves", {"b  # moves\r\n# stays\r\na"}),
        ("swap_statements", "@d\ndef f(): a\nb\nc; d\ne\n", {"b\n@d\ndef f(): a\nc; d\ne\n"}),
        ("duplicate_statement", "'doc'\nimport a\ndef f():\n global g\n b\n return\n", {
            "'doc'\nimport a\ndef f():\n global g\n b\n b\n return\n"}),
        ("delete_statement", "if a:\r\n\tb\r\nelif c: d\r\n", {
            "pass\r\n", "if a:\r\n\tpass\r\nelif c: d\r\n"}),
        ("delete_statement", f"if a:\n b\n {START}\n c\n {END}\n", {
            f"if a:\n b\n {START}\n {END}\n"}),
        ("swap_gate_method", "qc.cx(a.x, h())", {"qc.cy(a.x, h())", "qc.cz(a.x, h())"}),
        ("swap_gate_method", "c.append('H', 'CX'); c.append(\"CZ\"); c.append('M')", {
            "c.append('SQRT_X', 'CX'); c.append(\"CZ\"); c.append('M')",
            "c.append('H', 'CX'); c.append(\"CX\"); c.append('M')"}),
    ],
)  # fmt: skip
def test_an_operator_makes_exactly_its_edits(operator, program, expected):
    assert single_edits(program, operator) == expected


def test_a_float_is_scaled_by_up_to_a_half_and_keeps_six_digits():
    values = [ast.literal_eval(text) for text in single_edits("2000.0", "perturb_constant")]
    assert 1000 <= min(values) < 1200 and 2800 < max(values) <= 3000
    assert all(isinstance(value, float) and value == round(value, 2) for value in values)


def test_a_later_edit_may_change_what_an_earlier_one_made():
    found = {m.program for seed in range(8) for m in mutants("qc.cx(a, b)\n", seed)}
    assert "qc.cx(a, b)\nqc.cz(a, b)\n" in found


@pytest.mark.parametrize(
    "program",
    [f"{START}\n{END}\na = 1\n", f"a = [\n{START}\n1,\n{END}\n]\n", "# only a comment"],
)
def test_a_region_without_a_whole_statement_has_no_mutants(program):
    assert mutants(program) == []


def test_only_the_first_pair_of_the_chosen_markers_counts():
    tail = f"  #> done\n{START}\n#<\nc = 3\n#>\n"
    found = mutants(f"a = 1\n  #< here\nb = 2\n{tail}", start_marker="#<", end_marker="#>")
    assert found
    assert all(m.program.startswith("a = 1\n  #< here\n") for m in found)
    assert all(m.program.endswith(tail) for m in found)


def test_the_count_defaults_to_one_and_the_seed_matters():
    program = "qc.rx(0.5, 1)\nqc.h(0)\n"
    assert len(mutate(MutateRequest(program=program)).mutations) == 1
    assert mutants(program, 1, 8) != mutants(program, 2, 8)


@pytest.mark.parametrize(
    "program",
    ["qc.rx(0.25, 10)\n" * 25_000, "if a: b = 0\n" + "elif a: b = 1\n" * 900, "1" + "+1" * 900],
    ids=["longest", "elif", "sum"],
)
def test_long_and_deep_programs_give_mutants_that_can_be_sent_back(program):
    found = mutants(program)
    assert len(found) == 64
    assert max(len(m.program) for m in found) <= 400_000


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"mutant_count": 0}, "invalid_request", "1 to 64, got 0"),
        ({"mutant_count": 65}, "invalid_request", "1 to 64, got 65"),
        ({"seed": -1}, "invalid_request", "seed"),
        ({"start_marker": ""}, "invalid_request", "start_marker"),
        ({"end_marker": " \t"}, "invalid_request", "end_marker"),
        ({"program": " \n"}, "invalid_request", "blank"),
        ({"program": "é" * 200_001}, "invalid_request", "400,002"),
        ({"program": f"{START}\na\n"}, "mutation_failed", "below"),
        ({"program": f"a\n{END}\n"}, "mutation_failed", "above"),
        ({"program": f"{END}\na\n{START}\n"}, "mutation_failed", "line 3"),
        ({"program": "a\ndef f(:\n"}, "mutation_failed", "line 2"),
        ({"program": "a\0"}, "mutation_failed", "null"),
        ({"program": "-" * 100_000 + "1"}, "mutation_failed", "must parse"),
    ],
)
def test_bad_requests_are_refused(fields, code, words):
    with pytest.raises(QassayError, match=words) as caught:
        mutate(MutateRequest(**{"program": "a = 1\n", **fields}))
    assert caught.value.code == code
