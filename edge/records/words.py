"""Times and origins, as the log's report words them."""

from edge.records.tables import utc


def clock(t_ns: int) -> str:
    return utc(t_ns).isoformat(" ", "seconds")


def duration(seconds: float) -> str:
    minutes, rest_s = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest_s:02}"


def last_of(caption: str, listed: int, total: int) -> str:
    return f"{caption}: the last {listed} of {total:,}" if total > listed else caption


def origin_notices(origin: str) -> list[str]:
    source = "a simulation" if origin == "simulated" else "played from recordings"
    return [] if origin == "live" else [f"This is {source}, not a camera's view at these times."]
