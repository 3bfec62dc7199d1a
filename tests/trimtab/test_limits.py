"""Input far over a limit is refused within a cap on memory. A child process takes it, as a native parser
that runs out would end the whole process."""

import json
import subprocess
import sys

import pytest

CHILD = """
import json, os, resource, sys
from pathlib import Path
from types import SimpleNamespace

os.environ["OPENBLAS_NUM_THREADS"] = "1"
from trimtab.checking import check_file
from trimtab.replaying.trace import read_trace
from trimtab_core.errors import TrimtabError
from trimtab_core.files import read_token
from trimtab_core.prometheus.rewriting import confine
from trimtab_core.selectors import parse_selector

def saved(text):
    path = Path(sys.argv[1])
    path.write_text(text, encoding="utf-8")
    return path

def check(text):
    return [problem.message for problem in check_file(saved(text)).problems]

def rule(**fields):
    return check(json.dumps({"rules": [{"seriesQuery": "up", "metricsQuery": "up"} | fields]}))

def template(text):
    return rule(metricsQuery=text)

def query(text):
    return confine(text, "namespace", "a")

def trace(path):
    return read_trace(path, SimpleNamespace(column=None, trace_zone=None, date_order=None, decimal=None))

in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 256 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # so that a loop ends as a failure
for line in sys.stdin:
    try:
        outcome = eval(json.loads(line))
    except TrimtabError as error:
        outcome = error
    print(json.dumps(str(outcome)[:2000]), flush=True)
"""
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 6))
LAUGHS += "seriesQuery: up"
FAN = "".join(f'<<define "{n}">>' + f'<<template "{n + 1}">>' * 9 + "<<end>>" for n in range(12))
CASES = {
    "endless file": ("check_file(Path('/dev/zero'))", "over the limit of 8 MiB"),
    "endless token": ("read_token(Path('/dev/zero'))", "over the limit of 8 MiB"),
    "endless trace": ("trace(Path('/dev/zero'))", "over the limit of 64 MiB"),
    "nested lists": ("check('[' * 1_000_000)", "more than 64 levels"),
    "nested blocks": ("check('- ' * 1_000_000)", "more than 64 levels"),
    "aliases of text": (
        "check('a: &a ' + 'x' * 10**6 + '\\nkind: [' + '*a,' * 5000 + ']')",
        "32,000,000 char",
    ),
    "aliases in many embedded files": (
        f"check(json.dumps(dict(kind='ConfigMap', data=dict.fromkeys(range(999), {LAUGHS!r}))))",
        "more than 250,000 values",
    ),
    "embedded files far down a file": (
        "check('\\n' * 7 * 10**6 + 'kind: ConfigMap\\ndata:\\n'"
        " + ''.join(f' k{n}: |\\n  externalRules: {n // 4999 or []}\\n' for n in range(5000)))",
        "expected a list here",
    ),
    "faults": ("check('replicas:\\n' + ''.join(f'  k{n}: 1\\n' for n in range(1100)))", "1,000 more faults"),
    "rules": ("check('rules:\\n- &r {seriesQuery: up}\\n' + '- *r\\n' * 3000)", "limit of 2,000 rules"),
    "long pattern": ("rule(name={'matches': '(a|b)' * 10**6})", "over the limit of 16,384"),
    "expanding pattern": (r"rule(name={'matches': r'\pL{999}'})", "expands too far"),
    "patterns together": (r"rule(seriesFilters=[{'is': r'\pL{20}'}] * 99)", "up to here expand too far"),
    "long name": ("rule(name={'as': 'x$1' * 10**5})", "the limit is 1,024"),
    "long template": ("template('x' * 10**5)", "over the limit of 65,536"),
    "nested template": ("template('<<' + '(' * 999 + '1' + ')' * 999 + '>>')", "nesting limit"),
    "template that loops": ("template('<<range 999999999>><<end>>' + ' ' * 999)", "iteration budget"),
    "template that recurs": ("""template('<<block "a" .>><<template "a">><<end>>')""", "depth budget"),
    "template that fans out": (f"""template({FAN!r} + '<<define "12">><<end>><<template "0">>')""", "depth"),
    "template that doubles": (
        """template('<<$a := "x">><<range 99>><<$a = print $a $a>><<end>>')""",
        "limit of 4,000,000",
    ),
    "template that pads": ("""template('<<printf "%2000000000d" 1>>')""", "limit of 4,000,000"),
    "template that pads by an argument": ("""template('<<printf "%*d" 2000000000 1>>')""", "4,000,000"),
    "template that calls Python": ("template('<<.Series.ljust 2000000000>>')", "'ljust' is not allowed"),
    "long selector": ("parse_selector('a,' * 10**6)", "the limit is 16384"),
    "long query": ("query('a' * 10**6)", "over 16,384 characters"),
    "nested query": ("query('(' * 8000 + 'a' + ')' * 8000)", "128 operators"),
    "operators between quotes in comments": (r"""query('#"\n' + 'a+' * 8000 + 'a #"')""", "128 operators"),
    "patterns in a query": (r"""query('a{' + r'b=~"\\w{50}",' * 999 + '}')""", "expand too far"),
    "patterns behind escapes": (r"""query('a{' + r'b=~ "\x5cw\17350}",' * 800 + '}')""", "expand too far"),
    "the deepest query that is allowed": ("query('abs(' * 128 + 'a' + ')' * 128)", 'a{namespace="a"}'),
    "wide trace": ("trace(saved('1,' * 15_000_000))", "row is over 1,000,000 characters"),
}


@pytest.fixture(scope="module")
def outcome_of(tmp_path_factory):
    arguments = sys.executable, "-c", CHILD, tmp_path_factory.mktemp("limits") / "input"
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def ask(expression):
            print(json.dumps(expression), file=child.stdin, flush=True)
            answer = child.stdout.readline()
            assert answer, f"the process ended with {child.wait()}"
            return json.loads(answer)

        yield ask


@pytest.mark.parametrize(("expression", "message"), CASES.values(), ids=CASES)
def test_what_is_over_a_limit_is_refused_in_little_memory(outcome_of, expression, message):
    assert message in outcome_of(expression)
