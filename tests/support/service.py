"""`jsondrop run` as a process of its own."""

import http.client
import json

from prometheus_client.parser import text_string_to_metric_families

from jsondrop.dev.process import LOOPBACK, Child


class Service(Child):
    """Has `stop`, `kill`, `freeze`, `wake`, `running` and `output` from Child."""

    def __init__(self, command, log, env, port):
        super().__init__(log.stem, command, log, env)
        self.port = port
        self.url = f"http://{LOOPBACK}:{port}"

    def request(self, path, method="GET", body=None, headers=None):
        """Gives the status and the text of the answer."""
        connection = http.client.HTTPConnection(LOOPBACK, self.port, timeout=30)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def ready(self):
        try:
            return self.request("/readyz")[0] == 200
        except ConnectionError:
            return False

    def metric(self, name, /, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.request("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def log_entries(self):
        return [json.loads(line) for line in self.output().split("\n")[:-1] if line.startswith("{")]
