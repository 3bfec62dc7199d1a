"""Calls to AWS, named as IAM names them, with failures in the provider protocol's terms."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from botocore import xform_name
from botocore.exceptions import BotoCoreError, ClientError, CredentialRetrievalError, NoCredentialsError
from botocore.parsers import ResponseParserError

from trimtab_core.clock import Clock
from trimtab_core.errors import shorten
from trimtab_core.guarding import guarded
from trimtab_scaler.providers.aws.clients import SERVICES, Clients
from trimtab_scaler.providers.protocol import ProviderError, Refused, Throttled

T = TypeVar("T")
Reply = dict[str, Any]

_THROTTLED = {"Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException"}
_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
_FINAL = {*_DENIED, "ValidationError", "LimitExceeded", "InvalidAction"}
_IDENTITY_HINT = "Check the IAM role of trimtab's service account (IRSA or Pod Identity)"
_RETRY_SECONDS = 0.5
_READS_AT_ONCE = 5
"""For each service. Forty requests built in one turn would hold the event loop, and invite throttling."""


class _Unanswered(ProviderError):
    """A server error or a broken connection."""


class Api:
    def __init__(self, clients: Clients, before_write: Callable[[], None], clock: Clock) -> None:
        self.region = clients.region
        self._clients = clients
        self._before_write = before_write
        self._clock = clock
        self._lanes = {service: asyncio.Semaphore(_READS_AT_ONCE) for service in SERVICES}

    async def warm_up(self) -> None:
        """Making a client holds the event loop, so it is tried at start-up. A failure shows at first use."""
        with suppress(ProviderError), _translated("start-up"):
            for service in SERVICES:
                await self._clients.get(service)

    async def read(self, action: str, **parameters: Any) -> Reply:
        async with self._lanes[action.partition(":")[0]]:
            with suppress(_Unanswered):
                return await self._call(action, parameters, writes=False)
            await self._clock.sleep(_RETRY_SECONDS)
            return await self._call(action, parameters, writes=False)

    async def each(self, action: str, field: str, **parameters: Any) -> AsyncIterator[Reply]:
        """The items under `field`, page after page. A short or empty page need not be the last."""
        while True:
            page = await self.read(action, **parameters)
            if field not in page:
                raise ProviderError(f"{action}: the reply has no {field}")
            for item in page[field]:
                yield item
            if not page.get("NextToken"):
                return
            parameters["NextToken"] = page["NextToken"]

    async def all(self, action: str, field: str, **parameters: Any) -> list[Reply]:
        return [item async for item in self.each(action, field, **parameters)]

    async def write(self, action: str, **parameters: Any) -> Reply:
        """Sent once."""
        return await self._call(action, parameters, writes=True)

    async def _call(self, action: str, parameters: dict[str, Any], *, writes: bool) -> Reply:
        service, _, operation = action.partition(":")
        with guarded(self._before_write if writes else None), _translated(action, writes=writes):
            client = await self._clients.get(service)
            reply: Reply = await getattr(client, xform_name(operation))(**parameters)
            return reply


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def _translated(action: str, *, writes: bool = False) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise _answered(action, error, writes=writes) from None
    except NoCredentialsError:
        raise ProviderError(f"no AWS credentials were found. {_IDENTITY_HINT}") from None
    except CredentialRetrievalError:  # its text can quote the credential endpoint's reply
        raise ProviderError(f"AWS credentials could not be fetched. {_IDENTITY_HINT}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise ProviderError(f"cannot read {error.filename}: {error.strerror}. {_IDENTITY_HINT}") from None
    except (ResponseParserError, KeyError):  # the SDK raises KeyError for a reply with the wrong root
        raise _Unanswered(f"{action}: the reply is not one from AWS. Check the endpoint and proxy") from None
    except (BotoCoreError, ValueError) as error:  # the latter for a bad endpoint
        raise _Unanswered(f"{action}: {shorten(str(error), 300)}") from None


def _answered(action: str, error: Any, *, writes: bool) -> ProviderError:
    fault = error.response.get("Error", {})
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    code = fault.get("Code") or str(status)
    said = f"{code}: {shorten(fault.get('Message') or 'no reason given', 500).rstrip('.')}"
    if "Signature" in code:  # AWS quotes the signed request, session token and all
        said = f"{code}. Check the credentials and this machine's clock"
    if code in _THROTTLED or status == 429:
        return Throttled(f"{action}: {said}")
    if not action.endswith(f":{error.operation_name}"):
        return ProviderError(f"signing in with {error.operation_name}: {said}. {_IDENTITY_HINT}")
    if status >= 500:
        return _Unanswered(f"{action}: {said}")
    fix = f". Allow {action} in trimtab's IAM policy" if code in _DENIED else ""
    return (Refused if writes and code in _FINAL else ProviderError)(f"{action}: {said}{fix}")
