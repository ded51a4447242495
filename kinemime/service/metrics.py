"""The Prometheus metrics that `/metrics` gives."""

from prometheus_client import Counter, Gauge, Histogram

_FRAME = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 1)
_LONG = (0.005, 0.025, 0.1, 0.5, 2, 10, 60, 300, 1800)

STAGE_SECONDS = Histogram("kinemime_stage_seconds", "A frame's time in each stage", ["stage"], buckets=_FRAME)
FRAMES = Counter("kinemime_frames", "Frames and poses that were imitated", ["source"])
DROPPED = Counter("kinemime_dropped_frames", "Frames and poses that a newer one replaced", ["source"])
STREAMS = Gauge("kinemime_streams", "Open streams", ["source"])
REFUSED = Counter("kinemime_refused_streams", "Streams that were not opened", ["code"])
JOBS = Counter("kinemime_jobs", "Jobs that ended", ["kind", "state"])
WAITING_JOBS = Gauge("kinemime_waiting_jobs", "Jobs that are queued or running")
JOB_STAGE_SECONDS = Histogram("kinemime_job_stage_seconds", "A job's time in each stage", ["stage"], buckets=_LONG)
REQUEST_SECONDS = Histogram("kinemime_request_seconds", "HTTP requests", ["method", "route", "status"], buckets=_LONG)
