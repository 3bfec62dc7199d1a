import pytest
from click.testing import CliRunner

from trimtab.cli import main
from trimtab.commands.proportional_flags import FLAGS
from trimtab.commands.proportional_options import poll_options
from trimtab.goflags import parse_flags

REQUIRED = ["--namespace=dns", "--configmap=sizes", "--target=deployment/coredns"]


def options(*arguments):
    return poll_options({name: flag.default for name, flag in FLAGS.items()} | parse_flags(arguments, FLAGS))


def test_targets_are_trimmed_and_lower_cased_and_the_last_flag_wins():
    targets = options(*REQUIRED, "--target", "StatefulSet/DB, replicaset/b").targets
    assert list(map(str, targets)) == ["statefulset/db", "replicaset/b"]


def test_the_namespace_falls_back_to_the_pods(monkeypatch):
    monkeypatch.setenv("MY_POD_NAMESPACE", "own")
    assert (options(*REQUIRED[1:]).namespace, options(*REQUIRED).namespace) == ("own", "dns")


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("127.0.0.1", ("127.0.0.1", 8080)),
        ("localhost:9000", ("localhost", 9000)),
        (":9000", ("0.0.0.0", 9000)),
        ("", FLAGS["bind-address"].default),
        ("::1", ("::1", 8080)),
        ("[::1]", ("::1", 8080)),
        ("[::1]:9000", ("::1", 9000)),
    ],
)
def test_bind_addresses(text, address):
    assert parse_flags([f"--bind-address={text}"], FLAGS) == {"bind-address": address}


@pytest.mark.parametrize(
    ("argument", "code", "message"),
    [
        ("--target=", 1, "Give --target"),
        ("--configmap=", 1, "Give --configmap"),
        ("--namespace=", 1, "Give --namespace, or set MY_POD_NAMESPACE"),
        ("--target=coredns", 1, "Write KIND/NAME"),
        ("--target=daemonset/a", 1, "cannot use 'daemonset/a'"),
        ("--target=deployment/a/b", 1, "Write KIND/NAME"),
        ("--target=deployment/a,", 1, "Write KIND/NAME"),
        ("--poll-period-seconds=0", 1, "Give 1 or more"),
        ("--poll-period-seconds=10s", 2, "with no unit"),
        ("--nodelabels=a=b=c", 1, "--nodelabels: cannot read the selector"),
        ("--default-params={linear:{}}", 1, "--default-params: not valid JSON at line 1, column 2"),
        ("--bind-address=127.0.0.1:99999", 2, "write HOST or HOST:PORT"),
        ("--bind-address=http://127.0.0.1", 2, "write HOST or HOST:PORT"),
        ("--node-labels=a=b", 2, "Did you mean --nodelabels?"),
        ("--log_dir=/logs", 1, "absent: cannot read the file"),
        ("--version", 0, "trimtab, version "),
    ],
)
def test_what_stops_it_from_starting(argument, code, message):
    arguments = ["proportional", *REQUIRED, "--kubeconfig=absent", argument]
    result = CliRunner().invoke(main, arguments, env={"MY_POD_NAMESPACE": None})
    assert (result.exit_code, message in result.output) == (code, True), result.output
