import pytest

from trimtab_core.documents import DocumentError, Duration, Model, load_documents, load_one, validate
from trimtab_core.documents.loader import MAX_BYTES

CLEAN = "name: café\nsteps:\n  - waitTime: 2s\n    count: 3\n"


class Step(Model):
    wait_time: Duration
    count: int = 1


class Plan(Model):
    name: str
    steps: tuple[Step, ...] = ()


@pytest.fixture
def load(tmp_path):
    def load_content(content):
        path = tmp_path / "plan.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return validate(load_one(path), Plan)

    return load_content


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(CLEAN.encode("utf-16-be"), id="UTF-16 with no mark"),
        pytest.param(CLEAN.encode("utf-32"), id="UTF-32"),
        pytest.param(f"---\n# nothing\n---\n{CLEAN}---\n", id="empty documents"),
        pytest.param(CLEAN.replace("3", '"3"'), id="quoted number"),
        pytest.param(
            '{\n\t"name": "café",\n\t"steps": [{"waitTime": "2s", "count": 3}]\n}', id="JSON with tabs"
        ),
        pytest.param("name: café\nsteps: [{<<: &base {waitTime: 2s, count: 1}, count: 3}]", id="merge key"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(load, content):
    assert load(content) == Plan(name="café", steps=(Step(wait_time="2s", count=3),))


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
CHAINED = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(
            CLEAN.replace("count", "cuont"), r":4: steps\[0\].cuont: .*Did you mean 'count'", id="typo"
        ),
        pytest.param(
            CLEAN.replace("waitTime", "wait_time"), r":3: .*Did you mean 'waitTime'", id="snake case"
        ),
        pytest.param(
            CLEAN.replace("2s", "2"), r":3: steps\[0\].waitTime: '2' is not a duration", id="bad value"
        ),
        pytest.param("steps: []", r":1: name: required", id="missing key"),
        pytest.param(CLEAN + "name: x", r":5: 'name' is already set on line 1", id="duplicate key"),
        pytest.param(CLEAN.replace("    count", "\tcount"), r":4: .*not tabs", id="tab"),
        pytest.param(CLEAN.replace("name: ", "name:\u00a0"), r":2: .*no-break spaces", id="no-break space"),
        pytest.param(f"```yaml\n{CLEAN}```", r":1: .*Markdown fence", id="pasted from a page"),
        pytest.param('// a note\n{\n  "name": "x"\n}', r"JSON has no comments", id="comment above JSON"),
        pytest.param("name: */5 * * * *", r":1: .*Quote a value that starts with \*", id="bare cron"),
        pytest.param(CLEAN.replace("count: ", "count:"), r"a space after the colon", id="no space"),
        pytest.param(f"a: 1\n<<<<<<< HEAD\n{CLEAN}", r"merge conflict", id="merge conflict"),
        pytest.param(CLEAN.encode("cp1252"), r":1: byte 0xe9 is not UTF-8", id="Windows code page"),
        pytest.param(CLEAN + "\x07", r":5: .*control character", id="control character"),
        pytest.param(f"{CLEAN}---\n{CLEAN}", r":6: a second document", id="two documents"),
        pytest.param("a: &a [*a]", r":1: \*a has no anchor", id="cycle"),
        pytest.param("[" * 100_000, r"more than 64 levels", id="nesting"),
        pytest.param(CHAINED, r"more than 64 levels", id="nesting through aliases"),
        pytest.param(LAUGHS, r"more than 250,000 values", id="alias expansion"),
        pytest.param("#" * (MAX_BYTES + 1), r"over the limit of 8 MiB", id="size"),
    ],
)
def test_a_fault_is_named_with_its_line(load, content, message):
    with pytest.raises(DocumentError, match=message):
        load(content)


def test_every_fault_is_reported_at_once(load):
    with pytest.raises(DocumentError) as raised:
        load("nmae: x\nsteps:\n- waitTime: soon\n- waitTime: 1s\n  count: many\n")
    assert [problem.line for problem in raised.value.problems] == [1, 1, 3, 5]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DocumentError, match=r"absent\.yaml: cannot read the file"):
        load_documents(tmp_path / "absent.yaml")
