"""Runs in a hook's container, and makes the Secret `login` as its service account."""

import json
import os
import secrets
import ssl
import urllib.request
from pathlib import Path

account = Path("/var/run/secrets/kubernetes.io/serviceaccount")
server = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
request = urllib.request.Request(
    f"{server}/api/v1/namespaces/{(account / 'namespace').read_text()}/secrets",
    json.dumps({"metadata": {"name": "login"}, "stringData": {"password": secrets.token_hex()}}).encode(),
    {"Authorization": f"Bearer {(account / 'token').read_text()}", "Content-Type": "application/json"},
)
urllib.request.urlopen(request, context=ssl.create_default_context(cafile=account / "ca.crt"))
