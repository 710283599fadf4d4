"""Bluesky, Mastodon and X as their documents describe them, on one loopback port."""

import json
import ssl
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.parse import parse_qsl, urlsplit

from certificates import certify
from invented_dumps import ANN, ISO, bluesky_profile, mastodon_account, v2_user
from support import free_port, invented_picture, saved

from fieldmark.lookup.fetching import MAX_BYTES, Fetcher
from fieldmark.lookup.networks import Lookups

HOSTS = ["public.api.bsky.app", "api.x.com", "birds.test", "social.birds.test", "cdn.test"]
PICTURE = saved(invented_picture(Random(0)), "JPEG")
HOSTILE = "</script><img src=x onerror=alert(1)><b>bold</b>"
TOKEN = "an-invented-token"
POSTS = [f"my husband and I baked {number} loaves 😍" for number in range(130)]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.seen.append((self.headers["host"], url.path, self.headers["authorization"]))
        answer = getattr(self, self.headers["host"].replace(".", "_"))
        status, body, headers = [*answer(url.path, dict(parse_qsl(url.query))), {}][:3]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    def cdn_test(self, path, _query):
        return 200, PICTURE if path in ("/a.jpg", "/a_400x400.jpg") else bytes(MAX_BYTES + 1)

    def public_api_bsky_app(self, path, query):
        name = query["actor"].removesuffix(".bsky.social")
        if path.endswith("getAuthorFeed"):
            start = int(query.get("cursor", 0))
            posts = [
                {
                    "uri": text,
                    "author": {"did": ANN["id"]},
                    "record": {"text": text, "createdAt": ISO[0]},
                }
                for text in POSTS[start : start + 60]
            ]
            return 200, {"feed": [{"post": post} for post in posts], "cursor": str(start + 60)}
        own = f"https://127.0.0.1:{self.server.server_port}/private"
        profile = bluesky_profile(ANN) | {"avatar": "https://cdn.test/a.jpg"}
        once = sum(path == seen for _, seen, _ in self.server.seen) > 1
        return {
            "ann": (200, profile),
            "hostile": (200, profile | {"displayName": HOSTILE, "description": HOSTILE}),
            "feed": (200, profile | {"labels": [{"src": ANN["id"], "val": "bot"}]}),
            "she": (200, profile | {"pronouns": "she/her"}),
            "huge": (200, profile | {"avatar": "https://cdn.test/huge"}),
            "sly": (200, profile | {"avatar": own}),
            "busy": (429, {}, {"ratelimit-reset": int(time.time()) + 3000}),
            "brief": (200, profile) if once else (429, {}, {"retry-after": 0}),
            "moved": (302, {}, {"location": own}),
            "renamed": (302, {}, {"location": own.replace("127.0.0.1", "localhost")}),
            "plain": (302, {}, {"location": own.replace("https", "http")}),
            "circle": (302, {}, {"location": self.path}),
            "broken": (502, b"<html>"),
            "odd": (200, [1]),
        }.get(name, (400, {"error": "InvalidRequest", "message": "Profile not found"}))

    def birds_test(self, _path, query):
        if query["resource"] == "acct:busy@birds.test":
            reset = datetime.fromtimestamp(time.time() + 290, UTC).isoformat()
            return 429, {}, {"x-ratelimit-reset": reset}
        if query["resource"] not in ("acct:ann@birds.test", "acct:feed@birds.test"):
            return 404, b""
        return 200, {"links": [{"rel": "self", "href": "https://social.birds.test/users/ann"}]}

    def social_birds_test(self, path, query):
        if query.get("acct") == "feed":
            marks = {"bot": True, "avatar_static": "https://cdn.test/images/avi.png"}
            return 200, mastodon_account(ANN) | marks
        if path.endswith("/lookup"):
            return 200, mastodon_account(ANN) | {"avatar_static": "https://cdn.test/a.jpg"}
        start = int(query.get("max_id", 0))
        end = start + min(int(query["limit"]), 40)
        statuses = [
            {
                "id": text,
                "content": f"<p>{text}</p>",
                "created_at": ISO[0],
                "account": mastodon_account(ANN),
            }
            for text in POSTS[start:end]
        ]
        return (
            200,
            statuses,
            {"link": f'<https://social.birds.test{path}?limit=40&max_id={end}>; rel="next"'},
        )

    def api_x_com(self, path, query):
        if self.headers["authorization"] != f"Bearer {TOKEN}":
            return 401, {"title": "Unauthorized"}
        if path.endswith("/tweets"):
            return 200, {
                "data": [{"id": text, "text": text} for text in POSTS[: int(query["max_results"])]]
            }
        if path.endswith("/moved"):
            return 302, {}, {"location": "https://cdn.test/a.jpg"}
        if not path.endswith("/ann"):
            return 200, {"errors": [{"detail": "There is no user of that name"}]}
        return 200, {"data": v2_user(ANN) | {"profile_image_url": "https://cdn.test/a_normal.jpg"}}


class MockFetcher(Fetcher):
    """Only the name lookup differs, and it never asks the world's DNS."""

    def __init__(self, tls, port):
        super().__init__(tls)
        self.port = port

    async def addresses_of(self, host, port):
        if host in ("127.0.0.1", "localhost"):
            return await super().addresses_of(host, port)
        return [("127.0.0.1", free_port() if host == "offline.test" else self.port)]


class MockNetworks(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        certify(folder, "own", hosts=HOSTS)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "own.crt", folder / "own.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.trust.load_verify_locations(folder / "own.crt")
        self.seen = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def lookups(self, x_token=None):
        self.seen.clear()
        return Lookups(MockFetcher(self.trust, self.server_port), x_token)

    def handle_error(self, *_):
        """A client that hangs up is what some tests are about."""
