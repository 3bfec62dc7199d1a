"""AWS Signature Version 4, for Amazon Managed Service for Prometheus. botocore finds the credentials."""

import asyncio
from collections.abc import Mapping

from yarl import URL

from trimtab_core.errors import TrimtabError
from trimtab_core.prometheus.access import SigV4


class Signer:
    def __init__(self, settings: SigV4) -> None:
        try:
            import botocore.session
        except ImportError:
            raise TrimtabError(
                "prometheus.sigv4 needs the AWS extra. In trimtab's source: pip install '.[aws]'"
            ) from None
        self._settings = settings
        self._session = botocore.session.get_session()

    async def sign(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None
    ) -> dict[str, str]:
        """The headers with the signature added."""
        # Renewing a role's credentials is a blocking call to AWS.
        return await asyncio.to_thread(self._sign, method, url, headers, body)

    def _sign(self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError

        request = AWSRequest(method, str(url), dict(headers), body)
        try:
            found = self._session.get_credentials()
            credentials = found and found.get_frozen_credentials()
            SigV4Auth(credentials, self._settings.service, self._settings.region).add_auth(request)
        except (BotoCoreError, ClientError) as error:
            raise TrimtabError(f"cannot sign the request to Prometheus: {error}") from None
        return dict(request.headers)
