import pytest

from soak.observing.audit import note
from soak.record import Record


@pytest.mark.parametrize(
    ("code", "body", "is_guarded"),
    [
        (200, {"metadata": {"resourceVersion": "7"}}, True),
        (200, {"preconditions": {"uid": "a"}}, True),
        (200, {"metadata": {"name": "web"}}, False),
        (409, {"metadata": {"name": "web"}}, False),
        (200, None, False),
        (503, None, True),  # a server that is starting refuses it before the body is logged
    ],
)
def test_a_write_is_unguarded_only_if_the_log_shows_it(code, body, is_guarded):
    record = Record()
    event = {
        "auditID": "main-1@5.0",
        "level": "RequestResponse",
        "verb": "update",
        "requestURI": "/",
        "objectRef": {"resource": "sizers", "name": "web"},
        "responseStatus": {"code": code},
    }
    note(record, event | ({"requestObject": body} if body else {}))
    assert [write.is_guarded for write in record.writes] == [is_guarded]
