"""As much of the Hugging Face Hub as pushing and loading a model needs, on the loopback address."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN = "hf_standInToken"
USER = "clinic"


@dataclass
class Repository:
    private: bool
    files: dict[str, bytes] = field(default_factory=dict)
    branches: set[str] = field(default_factory=lambda: {"main"})
    committed_branches: list[str] = field(default_factory=list)

    @property
    def commit(self):
        return hashlib.sha1(b"".join(self.files.values())).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.send(401, {"error": "Invalid username or password."})
        if path == "/api/validate-yaml":
            return self.send(200, {})
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)/?(.*))?", path)
        if not match or match[1] not in self.server.repositories:
            return self.send(404, {}, {"X-Error-Code": "RepoNotFound"})
        self.name, self.repository = match[1], self.server.repositories[match[1]]
        self.branch_name = match[3]
        return getattr(self, match[2] or "revision")(match[4])

    do_GET = do_HEAD = do_POST = respond

    def create(self, request):
        name = f"{request['organization'] or USER}/{request['name']}"
        status = 409 if name in self.server.repositories else 200
        self.server.repositories.setdefault(name, Repository(request.get("visibility") == "private"))
        self.send(status, {"url": f"{self.server.url}/{name}"})

    def revision(self, _):
        files = [{"rfilename": name} for name in self.repository.files]
        metadata = {"id": self.name, "private": self.repository.private, "sha": self.repository.commit}
        self.send(200, {**metadata, "siblings": files})

    def tree(self, directory):
        files = {} if directory else self.repository.files
        self.send(200, [{"type": "file", "path": name, "size": len(files[name]), "oid": "0"} for name in files])

    def preupload(self, _):
        files = json.loads(self.body)["files"]
        self.send(200, {"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in files]})

    def branch(self, _):
        self.repository.branches.add(self.branch_name)
        self.send(200, {})

    def commit(self, _):
        if self.branch_name not in self.repository.branches:
            self.send(404, {}, {"X-Error-Code": "RevisionNotFound"})
            return
        self.repository.committed_branches.append(self.branch_name)
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                self.repository.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
        commit = self.repository.commit
        self.send(200, {"commitUrl": f"{self.server.url}/{self.name}/commit/{commit}", "commitOid": commit})

    def resolve(self, name):
        headers = {"X-Repo-Commit": self.repository.commit}
        if (content := self.repository.files.get(name)) is None:
            return self.send(404, {}, headers | {"X-Error-Code": "EntryNotFound"})
        return self.send(200, content, headers | {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'})

    def send(self, status, content, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
