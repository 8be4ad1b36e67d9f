"""Google Cloud Storage's JSON API on loopback, for one flat bucket, which has no real folders."""

import email
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

NAME = "stories"
_MISSING = 404, {"error": {"code": 404, "message": "No such object"}}
_CHANGED = 412, {"error": {"code": 412, "message": "Precondition failed"}}


class Bucket(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.objects, self.generations, self.uploads = {}, {}, []
        self.lock, self._clock = threading.Lock(), itertools.count(1)
        self.admit = lambda name: True
        """Called before each write. A test can kill the writer here, and refuse the write."""

    @property
    def environment(self):
        """Sends every client here, and leaves them no credentials to look for elsewhere."""
        address = f"127.0.0.1:{self.server_port}"
        return {
            "STORAGE_EMULATOR_HOST": f"http://{address}",
            "TENSORSTORE_GCS_HTTP_URL": f"http://{address}",
            "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
            "GOOGLE_APPLICATION_CREDENTIALS": "/no/such/file",
            "GOOGLE_CLOUD_PROJECT": "none",
            "FSSPEC_GCS": json.dumps({"token": "anon"}),
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # That client speaks gRPC.
            "NO_GCE_CHECK": "true",
            **{f"GCE_METADATA_{key}": address for key in ("HOST", "IP", "ROOT")},
            "no_proxy": "127.0.0.1",
        }

    def handle_error(self, *_):
        """A killed client breaks its connections."""

    def put(self, name, data, query):
        if not self.matches(name, query):
            return _CHANGED
        if not self.admit(name):
            return 400, {"error": {"code": 400, "message": "Refused by the test"}}
        self.objects[name], self.generations[name] = data, next(self._clock)
        return 200, self.describe(name)

    def matches(self, name, query):
        generation = str(self.generations[name]) if name in self.objects else "0"
        return query.get("ifGenerationMatch", generation) == generation

    def describe(self, name):
        return {
            **{"kind": "storage#object", "bucket": NAME, "name": name, "metageneration": "1"},
            **{"size": str(len(self.objects[name])), "generation": str(self.generations[name])},
            **dict.fromkeys(("timeCreated", "updated"), "2026-01-01T00:00:00.000Z"),
        }

    def listing(self, query):
        prefix, items, prefixes = query.get("prefix", ""), [], set()
        for name in sorted(self.objects):
            in_range = query.get("startOffset", "") <= name < query.get("endOffset", "\U0010ffff")
            if name.startswith(prefix) and in_range:
                head, slash, _ = name.removeprefix(prefix).partition("/")
                if slash and query.get("delimiter"):
                    prefixes.add(f"{prefix}{head}/")
                else:
                    items.append(self.describe(name))
        found = {"items": items, "prefixes": sorted(prefixes)}
        return {"kind": "storage#objects", **{key: x for key, x in found.items() if x}}


class _Request(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def respond(self):
        url, length = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        query, body = dict(parse_qsl(url.query)), self.rfile.read(length)
        if len(body) < length:
            return
        with self.server.lock:
            status, content, *headers = self.answer(url.path.rstrip("/"), query, body)
        self.send_response(status)
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
            self.send_header("Content-Type", "application/json")
        for key, value in (*headers, ("Content-Length", len(content))):
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_):
        pass

    def answer(self, path, query, body):
        bucket = self.server
        if path.startswith("/upload/"):
            return self.upload(query, body)
        _, is_ours, rest = path.partition(f"/storage/v1/b/{NAME}")
        if not is_ours:
            return _MISSING
        if rest in ("", "/storageLayout"):
            return 200, {"kind": "storage#bucket", "name": NAME}
        if rest == "/o":
            return 200, bucket.listing(query)
        name, *action = map(unquote, rest.removeprefix("/o/").split("/"))
        if name not in bucket.objects:
            return _MISSING
        if not bucket.matches(name, query):
            return _CHANGED
        if action:  # rewriteTo/b/BUCKET/o/NAME copies an object, and moveTo/o/NAME renames it.
            status, written = bucket.put(action[-1], bucket.objects[name], {})
            if status == 200 and action[0] == "moveTo":
                del bucket.objects[name]
            is_copied = status == 200 and action[0] == "rewriteTo"
            return status, {"done": True, "resource": written} if is_copied else written
        if self.command == "DELETE":
            del bucket.objects[name]
            return 204, b""
        if query.get("ifGenerationNotMatch") == str(bucket.generations[name]):
            return 304, b""
        return self.download(name) if query.get("alt") == "media" else (200, bucket.describe(name))

    def download(self, name):
        data, generation = self.server.objects[name], self.server.generations[name]
        headers = [("x-goog-generation", generation)]
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            return 200, data, *headers
        first, last = wanted.groups()
        start = int(first) if first else max(len(data) - int(last), 0)
        part = data[start : int(last) + 1 if first and last else None]
        headers.append(("Content-Range", f"bytes {start}-{start + len(part) - 1}/{len(data)}"))
        return 206 if part else 416, part, *headers

    def upload(self, query, body):
        """An object appears only when its last byte has come."""
        bucket = self.server
        if "upload_id" in query:
            name, data, query = bucket.uploads[int(query["upload_id"])]
            data += body
            if self.headers.get("Content-Range", "").endswith("/*"):
                return 308, b"", ("Range", f"bytes=0-{len(data) - 1}")
            return bucket.put(name, bytes(data), query)
        if query["uploadType"] == "resumable":
            bucket.uploads.append(
                (query.get("name") or json.loads(body)["name"], bytearray(), query)
            )
            own = f"http://{self.headers['Host']}/upload/o?upload_id={len(bucket.uploads) - 1}"
            return 200, {}, ("Location", own)
        if query["uploadType"] == "multipart":
            head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
            parts = email.message_from_bytes(head + body).get_payload()
            settings, body = (part.get_payload(decode=True) for part in parts)
            query = {**json.loads(settings), **query}
        return bucket.put(query["name"], body, query)
