import pytest

from lipcmd_collect.errors import DataError
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.study.participants.enrolment import change_consent, participants
from lipcmd_collect.study.participants.roster import import_roster
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.processes import cli, cli_json
from tests.support.workbooks import DATE, workbook


def words(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (path := tmp_path / "mine.toml").write_text(f'words_file\xa0= "{name}"', "utf-8")
    return [(word.text, word.syllables) for word in read_protocol(path).words]


def roster(study, text, consent=None):
    (path := study.root / "roster.csv").write_text(text, "utf-8")
    return import_roster(study, path, consent)


@pytest.mark.parametrize(
    "content",
    [
        "text,syllables\nno,1\ngood bye,2\n",
        "\ufeffWord;Syllables;;\r\nno;1;;\r\n;;;\r\ngood  bye;2,0;;\r\n",
        "sep=;\nOur words;\n\nsyllables;text\n1;no\n2;good\xa0bye",
        "text\tsyllables\rno\t１\rgood bye\t2.00E+00\r",
        ',text,syllables,meaning\n0, "no",1,nein\n1,\u200bgood bye,2,"ade, tschüss"\n',
        "text,syllables\nno,1\ntext,syllables\ngood bye,2\nTotal,3\n",
    ],
)
def test_a_word_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert words(tmp_path, "words.CSV", content) == [("no", 1), ("good bye", 2)]


@pytest.mark.parametrize(
    "content", ["\ufeffno\r\n\r\n good bye \r\n", "# Ours\nno\rgood bye", "1.\tno\n2.\tgood bye\n"]
)
def test_a_word_list_reads_the_same_however_it_was_typed(tmp_path, content):
    assert words(tmp_path, "words.txt", content) == [("no", None), ("good bye", None)]


@pytest.mark.parametrize(
    "line",
    [
        '( cmd_000{n} "{text}" )',
        "000{n}|{text}",
        "{n}\t{text}",
        "{n};{text}",
        "s{n}: {text}",
        "spk-utt{n} {text}",
        "0{n} {text}",
        "84-121-000{n} {text}",
        "{text} (sx{n})",
        '"{text}"',
    ],
)
def test_a_prompts_id_is_never_prompted(tmp_path, line):
    texts = ["Turn the lights on.", "Open door 2, please." if ";" not in line else "Open it."]
    content = "\n".join(line.format(n=n, text=text) for n, text in enumerate(texts, 1))
    assert [text for text, _ in words(tmp_path, "prompts.data", content)] == texts


@pytest.mark.parametrize(
    "texts",
    [["1", "2", "10"], ["mp3 player", "10 percent", "stop"], ["7:30", "#1", "C#"], ["word"]],
)
def test_words_that_look_like_ids_or_markup_are_words(tmp_path, texts):
    assert [text for text, _ in words(tmp_path, "words.txt", "\n".join(texts))] == texts


def test_each_remedy_for_a_doubtful_first_line_works(tmp_path):
    assert len(words(tmp_path, "words.txt", "# text\ncall\nplay")) == 2
    assert len(words(tmp_path, "words.txt", "# Words\ntext\ncall\nplay")) == 3


def test_total_is_a_word_even_if_its_syllables_are_the_sum(tmp_path):
    listed = words(tmp_path, "words.csv", "text,syllables\nadd,1\nsum,1\ntotal,2\n")
    assert listed == [("add", 1), ("sum", 1), ("total", 2)]


def test_a_workbook_reads_as_its_table_would(tmp_path):
    table = [["Our words"], [], [None, "Word", "Syllables"], [None, "no", 1], [None, 7, 2.0]]
    content = workbook([["Read me"]], table)
    assert words(tmp_path, "words.xlsx", content) == [("no", 1), ("7", 2)]


@pytest.mark.parametrize(
    ("sheets", "said"),
    [
        ([[["word"], [DATE]]], 'line 2: the spreadsheet has turned its text into "2024-01-02"'),
        ([[["word"], ["=B1"]]], "formula in A2"),
        ([[["word"], [0.5]]], 'into "0.5"'),
        ([[["word"], ["yes"]], [["word"], ["no"]]], "in two sheets"),
        ([[["word", *[None] * 24, "far"], *[[]] * 100_000, ["no"]]], "column Z and row 100,002"),
    ],
    ids=["date", "formula", "fraction", "sheets", "far"],
)
def test_a_workbook_that_is_in_doubt_is_refused_with_its_cause(tmp_path, sheets, said):
    with pytest.raises(DataError) as refusal:
        words(tmp_path, "words.xlsx", workbook(*sheets))
    assert said in refusal.value.cause


def test_no_merged_cell_or_error_gives_way_to_the_default_consent(study):
    rows = [["participant", "consent", "visit"], [101, "record", DATE], [102], [103]]
    (path := study.root / "roster.xlsx").write_bytes(workbook(rows, merged="B2:B3"))
    import_roster(study, path, "release", keep=["visit"])
    enrolled = [(each.id, each.consent, each.attributes) for each in participants(study)[:3]]
    assert enrolled == [
        ("101", "record", {"visit": "2024-01-02"}),
        ("102", "record", {}),
        ("103", "release", {}),
    ]
    path.write_bytes(workbook([rows[0], [104, "#N/A"]]))
    with pytest.raises(DataError, match="#N/A"):
        import_roster(study, path, "release")


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("notes", "Please do not publish"),
        ("status", "withdrawn"),
        ("use", "lab only"),
        ("form signed", "no"),
        ("private", "x"),
    ],
)
def test_a_refusal_outside_the_column_of_consent_stops_a_release(study, column, cell):
    with pytest.raises(DataError, match="line 2: a would be enrolled for release"):
        roster(study, f"participant,{column}\na,{cell}\nb,", "release")
    text = f"participant,consent,{column},glasses\na,record,{cell},no\nb,,,no"
    assert roster(study, text, "release").new == ["a", "b"]


def test_words_that_look_like_parts_of_a_table_are_words(tmp_path):
    listed = words(tmp_path, "words.csv", "text\ntext\n7\nn/a\ntotal\n")
    assert [text for text, _ in listed] == ["text", "7", "n/a", "total"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("w.csv", "help\nplay\n", "no header row"),
        ("w.csv", "call\ntext\nplay\n", 'line 1: "call" could be a title or an entry'),
        ("w.csv", "text,sylables\nno,1\n", 'Did you mean "syllables"'),
        ("w.csv", "text,syllables\n\nno,one\n", "line 3: syllables"),
        ("w.csv", "text,syllables\n,1\n", "line 2: the word is missing"),
        ("w.csv", "text\nyes, please\n", 'line 2: "please" is under no heading'),
        ("w.csv", 'text\n"no\nyes\n', "not valid CSV"),
        ("w.csv", "text,Text\na,b\n", "two columns"),
        ("w.txt", "help, play, stop", "several words"),
        ("w.csv", "text,syllables\nyes,1\nno,1\nTotal,2\n", 'line 4: "Total" could be a word or'),
        ("w.csv", "text,seconds\nyes,1\nno,2\ntotal,3\n", 'line 4: "total" could be a word or'),
        ("w.txt", "Word\nyes\nno\n", 'line 1: "Word" could be a heading'),
        ("w.txt", "Commands for the kitchen\nyes\nno\n", "line 1"),
        ("w.txt", "Spring study\n\nyes\nno\n", "line 1"),
        ("w.txt", "yes\nno\nDigits:\none\n", 'line 3: "Digits:" looks like a heading'),
        ("w.txt", "Ours\n====\nyes\nno\n", "line 2"),
        ("w.txt", "Ours\n1. yes\n2. no\n", 'line 1: "Ours" is not numbered'),
        ("w.txt", '( a1 "yes" )\n( a2 "no" )\n( a3 "stop"\n', "line 3"),
        ("w.txt", "1 yes\n2 no\n", '"1" could be an id'),
        ("w.txt", "a1|2 cats|two cats\na2|Yes.|Yes.\n", "several words or columns"),
        ("w.xlsx", b"PK\3\4 and no more", "is damaged"),
        ("w.txt", "", "lists no words"),
        ("w.txt", "café".encode("cp1252"), "not UTF-8"),
        ("w.txt", "help".encode("utf-16-le"), "not UTF-8"),
        ("w.txt", r"{\rtf1\ansi help}", "not UTF-8"),
    ],
)
def test_a_list_that_is_in_doubt_is_refused_with_its_cause(tmp_path, name, content, said):
    with pytest.raises(DataError) as refusal:
        words(tmp_path, name, content)
    assert name in refusal.value.cause
    assert said in refusal.value.cause


def test_a_roster_enrols_with_attributes_but_no_names(study):
    (path := study.root / "roster.csv").write_text(
        "Spring study\nID;Consent;Full name;E-mail;Age;Height (m);Glasses;Room\n"
        "p02;Release;A B;a@b;31;1,75;yes;007\np03;;C D;;n/a\n"
    )
    command = ("participant", "import", path, "--consent", "record")
    assert "full_name, e_mail" in cli(*command, study=study).stdout
    _, second, third = cli_json("participant", "list", study=study)
    assert second["attributes"] == {"age": 31, "height_m": 1.75, "glasses": True, "room": "007"}
    assert (second["consent"], third["consent"], third["attributes"]) == ("release", "record", {})
    assert cli_json(*command, study=study)[0]["unchanged"] == ["p02", "p03"]


def test_a_roster_with_a_fault_enrols_nobody_and_names_each_line(study):
    with pytest.raises(DataError) as refusal:
        roster(study, "participant,consent\na,record\nb,yes\nA,record\nc/d,record\nP01,release\ne,")
    assert [line.split(":")[0][-1] for line in refusal.value.cause.splitlines()] == list("34567")
    assert len(participants(study)) == 1


def test_an_old_roster_updates_attributes_but_undoes_no_decision(study):
    text = "participant,consent,age\np01,release,30\np02,release,40"
    assert roster(study, text).updated == ["p01"]
    assert participants(study)[0].attributes == {"age": 30}
    withdraw(study, "p02")
    assert roster(study, text).withdrawn == ["p02"]
    change_consent(study, "p01", "record")
    with pytest.raises(DataError, match='has consented to "record"'):
        roster(study, text)


def test_attributes_may_be_typed_but_not_a_name(study):
    add = ("participant", "add", "p02", "--consent", "record", "--attribute")
    cli(*add, "name=A", study=study, status=2)
    cli(*add, "age=31", study=study)
    assert participants(study)[1].attributes == {"age": 31}
