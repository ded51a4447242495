"""Who gets in, the limits, and the API against its own description."""

import json
import os
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from kinemime.service import limits
from kinemime.service.credentials import self_signed_certificate
from kinemime.service.limits import LIMITS
from tests.service.running import Served


def test_it_listens_on_loopback_only_and_keeps_its_secrets_from_other_users(service):
    service.wait_ready()
    listening = [c.laddr for each in service.family for c in each.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", urlsplit(service.url).port)]
    assert os.name != "posix" or not any(path.stat().st_mode & 0o077 for path in (service.data, service.data / "token"))


def test_every_route_but_health_and_readiness_needs_the_token(service):
    service.wait_ready()
    paths = service.get("/openapi.json")["paths"] | {path: ["get"] for path in ("/", "/openapi.json", "/other")}
    with httpx.Client(base_url=service.base, trust_env=False, timeout=60) as stranger:
        for headers in ({}, {"authorization": f"Bearer {service.token[:-1]}"}):
            answers = {(m, path): stranger.request(m, path, headers=headers) for path in paths for m in paths[path]}
            assert {key for key, answer in answers.items() if answer.status_code != 401} == {
                ("get", "/health"),
                ("get", "/ready"),
            }
        assert stranger.get(service.url).text.startswith("<!doctype html>")


def test_other_hosts_and_pages_are_refused_even_with_the_token(service):
    for headers in ({"host": "other.example"}, {"host": "192.0.2.1"}, {"origin": "http://other.example"}):
        assert service.http.post("/api/stop", headers=headers).status_code == 403
    for url, origin in ((service.socket_url[:-1], None), (service.socket_url, "http://other.example")):
        with pytest.raises(InvalidStatus, match="403"), connect(url, origin=origin, proxy=None):
            pass


def test_logs_are_json_without_the_token_and_metrics_parse(service):
    httpx.get(f"{service.base}/api/jobs/none?token={service.token}", trust_env=False, timeout=60)
    with service.stream(source="poses"):
        lines = [json.loads(line) for line in service.log.read_text().splitlines()]
    assert any(line.get("route") == "/api/jobs/{id}" and line["status"] == 404 for line in lines)
    assert service.token not in service.log.read_text()
    families = {family.name for family in text_string_to_metric_families(service.http.get("/metrics").text)}
    assert {"kinemime_stage_seconds", "kinemime_request_seconds", "kinemime_waiting_jobs"} <= families


def test_a_body_over_its_limit_is_refused_whether_or_not_it_states_its_size(service):
    body = b" " * (LIMITS.request_bytes + 1)
    for content in (body, iter([body])):
        answer = service.http.post("/api/jobs", content=content, headers={"content-type": "application/json"})
        assert (answer.status_code, answer.json()["detail"]) == (413, "This request may hold 1 MB at most.")


def test_an_allowance_gives_a_burst_and_then_its_rate(monkeypatch):
    now = 0.0
    monkeypatch.setattr(limits.time, "monotonic", lambda: now)
    allowance = limits.TokenBucket(10)
    assert sum(allowance.take() for _ in range(99)) == 50
    now = 2.0
    assert sum(allowance.take() for _ in range(99)) == 20


def test_serving_others_is_over_tls_with_a_certificate_that_clients_can_check(tmp_path):
    with Served(tmp_path / "data", "--cores", 1, "--host", "0.0.0.0", "--name", "localhost") as served:
        assert served.url.startswith("https://localhost:")
        context = ssl.create_default_context(cafile=served.data / "certificate.pem")
        with httpx.Client(verify=context, trust_env=False, timeout=60) as client:
            statuses = [
                client.get(served.url, headers={"host": name}).status_code for name in ("192.0.2.1", "a.example")
            ]
        assert statuses == [200, 403]
        with served.socket(ssl=context):
            pass
    assert served.process.returncode == 0


def test_a_certificate_is_kept_until_a_name_is_added(tmp_path):
    first, again, wider = (
        self_signed_certificate(tmp_path, names)[0].read_bytes() for names in (["a"], ["a"], ["a", "::1"])
    )
    assert first == again != wider


def test_bad_options_get_one_sentence(kinemime, service, tmp_path):
    for options, words in (
        (("--port", urlsplit(service.url).port), "another --port"),
        (("--port", 0, "--certificate", tmp_path / "none.pem"), "none.pem"),
    ):
        run = kinemime("serve", "--data", tmp_path, *options)
        assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1) and words in run.stderr


def test_schemathesis_finds_no_fault(service, wave, tmp_path):
    """Set KINEMIME_FUZZ_EXAMPLES for a thorough run, which takes minutes."""
    service.wait_ready()
    job = service.run(upload=(upload := service.upload(wave)))
    library = service.post("/api/libraries", name="Fuzzed", copy_of="starter")["id"]
    known = {"jobs": job["id"], "scores": job["score"], "uploads": upload, "libraries": library, "robots": "avatar"}
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "^/api/{kind}/.id"\nexclude-method = "DELETE"\n'
            f'parameters = {{ "path.id" = "{id}", "path.format" = "score.json", "query.gesture" = "wave" }}\n'
            for kind, id in known.items()
        )
    )
    examples = os.environ.get("KINEMIME_FUZZ_EXAMPLES")
    command = [
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"),
        *(f"{service.base}/openapi.json", "--header", f"Authorization: Bearer {service.token}"),
        *("--phases", "coverage,fuzzing,stateful" if examples else "fuzzing", "--max-examples", examples or "3"),
        # No schema can say that a file is a URDF, or that a cue lies within its score.
        *("--checks", "all", "--exclude-checks", "positive_data_acceptance", "--seed", "1", "--no-shrink"),
    ]
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"NO_PROXY": "*"})
    assert run.returncode == 0, run.stdout[-20_000:] + run.stderr
