"""Reading trimtab's own metrics."""

import aiohttp
from prometheus_client.parser import text_string_to_metric_families


async def scrape(service):
    async with aiohttp.ClientSession() as session, session.get(f"{service.probe_url}/metrics") as response:
        return await response.text()


def series_of(text, prefix, **owner):
    """The series with the labels `owner`, each by the rest of its name and its other labels' values."""
    samples = [
        sample
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name.startswith(prefix) and owner.items() <= sample.labels.items()
    ]
    found = {
        " ".join(
            [s.name.removeprefix(prefix), *(v for k, v in s.labels.items() if k not in owner and v)]
        ): s.value
        for s in samples
    }
    assert len(found) == len(samples), "a series is repeated"
    return found
