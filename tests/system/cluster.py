# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Three NATS servers, started as docs/fleet.md says, and hosts on their network."""

import base64
import contextlib
import ctypes
import hashlib
import itertools
import json
import os
import shutil
import socket
import ssl
import subprocess

import pytest

from lab import BUILD, PATIENCE, Lab, wait_for
from transcripts import code_blocks

SERVERS = ["10.0.0.11", "10.0.0.12", "10.0.0.13"]
# What comes before the secret in a private key's DER form.
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")


class Client:
    """Enough of the NATS protocol to look into the store and to write to it."""

    def __init__(self, cluster):
        address = next(iter(cluster.running))
        with cluster.switch.inside():
            plain = socket.create_connection((address, 4222), PATIENCE)
        plain.makefile("rb", 0).readline()
        context = ssl.create_default_context(cafile=cluster.directory / "ca.pem")
        self.socket = context.wrap_socket(plain, server_hostname=address)
        self.lines = self.socket.makefile("rb")
        login = {"user": "publisher", "verbose": False, "headers": True, "no_responders": True,
                 "pass": (cluster.directory / "publisher.password").read_text().strip()}
        self.socket.sendall(f"CONNECT {json.dumps(login)}\r\nSUB answer 1\r\n".encode())

    def close(self):
        self.lines.close()
        self.socket.close()

    def send(self, subject, body, header="", reply=""):
        head = f"NATS/1.0\r\n{header}\r\n".encode() if header else b""
        sizes = f"{len(head)} {len(head) + len(body)}" if header else len(body)
        line = f"{'HPUB' if header else 'PUB'} {subject} {reply} {sizes}\r\n"
        self.socket.sendall(line.encode() + head + body + b"\r\n")

    def request(self, subject, body=b"", header=""):
        self.send(subject, body, header, "answer")
        while not (line := self.lines.readline()).startswith((b"MSG", b"HMSG")):
            assert line, "the server closed the connection"
            self.socket.sendall(b"PONG\r\n" if line.startswith(b"PING") else b"")
        answer = self.lines.read(int(line.split()[-1]) + 2)
        return {} if line.startswith(b"HMSG") else json.loads(answer)


class Cluster:
    def __init__(self, lab):
        self.lab, self.directory, self.running = lab, lab.directory(), {}
        self.numbers = itertools.count(20)
        self.switch = lab.host()
        self.switch.ip("link add br0 type bridge", "addr add 10.0.0.1/24 dev br0",
                       "link set br0 up")
        recipe, self.start_command = code_blocks("fleet.md", "sh")[:2]
        subprocess.run(["sh", "-ec", recipe], cwd=self.directory, check=True, capture_output=True)
        self.servers = {address: self.plug(lab, address) for address in SERVERS}
        self.start()

    def plug(self, lab, address):
        host = lab.host()
        host.port = "port" + address.rsplit(".", 1)[1]
        lab.connect(host, [f"{address}/24"], self.switch, [], b_name=host.port)
        self.switch.ip(f"link set {host.port} master br0")
        return host

    def set_reachable(self, host, reachable):
        """The host's link stays up, so its packets just vanish."""
        self.switch.ip(f"link set {host.port} {'master br0' if reachable else 'nomaster'}")
        host.ip("neigh flush all")

    def start(self):
        """Starts whichever servers are down."""
        for address in set(SERVERS) - set(self.running):
            with open(self.directory / f"{address}.log", "a") as log:
                self.running[address] = self.servers[address].spawn(
                    *self.start_command.replace(SERVERS[0], address).split(),
                    cwd=self.directory, stderr=log)

    def kill(self, *addresses):
        for address in addresses:
            self.running[address].kill()
            self.running.pop(address).wait()

    def request(self, *arguments):
        with contextlib.closing(Client(self)) as client:
            return client.request(*arguments)


class Fleet:
    """One fleet on a cluster. `lab` owns its hosts."""

    def __init__(self, lab, cluster, name):
        self.lab, self.cluster, self.name = lab, cluster, name
        self.gates = []
        self.key, self.public_key = self.new_key()

    def new_key(self):
        path = self.lab.directory() / "fleet.key"
        made = subprocess.run([BUILD / "bloomgate", "fleet", "keygen", path], check=True,
                              capture_output=True, text=True)
        return path, made.stdout.strip()

    def settings(self, **changes):
        """The docs' section. A change to None leaves a setting out."""
        text = code_blocks("fleet.md", "ini")[0].replace("/etc/bloomgate",
                                                         str(self.cluster.directory))
        values = dict(line.split(" = ") for line in text.splitlines()[1:])
        values.update(name=self.name, trust=self.public_key)
        # The docs let followers report only to the fleet that they name.
        if changes.get("signing_key") or self.name != "edge":
            values.update(user="publisher",
                          password_file=self.cluster.directory / "publisher.password")
        values.update(changes)
        return "[fleet]\n" + "".join(f"{k} = {v}\n" for k, v in values.items() if v is not None)

    def follower(self, host, *arguments, **changes):
        place = self.cluster.plug(self.lab, f"10.0.0.{next(self.cluster.numbers)}")
        gate = self.lab.gate(place, *arguments)
        gate.configure(self.settings(host=host, **{"heartbeat": "1s", **changes}))
        self.gates.append(gate.start())
        return gate

    def publisher(self, host, *arguments, **changes):
        gate = self.follower(host, *arguments, **{"signing_key": self.key, **changes})
        wait_for(lambda: is_healthy(gate), "the cluster to have a leader", 2 * PATIENCE)
        return gate

    def converge(self, *gates):
        """Waits until they all enforce the newest revision that any of them has seen."""
        def agree():
            states = [state(gate) for gate in gates or self.gates]
            return min(s["revision"] for s in states) == max(s["newest_revision"] for s in states)
        wait_for(agree, "the hosts to converge", 2 * PATIENCE)

    def ask(self, verb, bucket, **options):
        return self.cluster.request(f"$JS.API.STREAM.{verb}.KV_bloomgate_{bucket}-{self.name}",
                                    json.dumps(options).encode())

    def subject(self, key):
        return f"$KV.bloomgate_{bucket_of(key)}-{self.name}.{key}"

    def keys(self, pattern):
        found = self.ask("INFO", "pieces", subjects_filter=self.subject(pattern))["state"]
        return {subject.removeprefix(self.subject("")) for subject in found.get("subjects", {})}

    def get(self, key):
        answer = self.ask("MSG.GET", bucket_of(key), last_by_subj=self.subject(key))
        return base64.b64decode(answer["message"]["data"])

    def put(self, key, value, header=""):
        assert "seq" in self.cluster.request(self.subject(key), value, header)

    def head(self):
        signed = self.get("head")
        return json.loads(signed[signed.index(b'{"format"'):])

    def read_blob(self, part, blob):
        """Only one that fits in a chunk."""
        return convert("ZSTD_decompress", self.get(f"{part}.{blob[0]}.{blob[1]}.0"))

    def index(self):
        return json.loads(self.read_blob("lists", self.head()["lists"]["index"]))

    def publish_manifest(self, manifest):
        """Signs with the fleet's key, as a publisher of a later release would."""
        directory = self.lab.directory()
        secret = bytes.fromhex(self.key.read_text().split(":")[1])
        (directory / "key").write_bytes(PKCS8_ED25519 + secret)
        manifest = {**manifest, "revision": manifest["revision"] + 1}
        del manifest["ancestry"]
        signed = (b"BGFLEET1" + bytes.fromhex(self.public_key.split(":")[1])
                  + json.dumps(manifest).encode())
        (directory / "body").write_bytes(signed)
        signature = subprocess.run(
            "openssl pkeyutl -sign -rawin -keyform DER -inkey key -in body".split(),
            cwd=directory, check=True, capture_output=True).stdout
        self.put("head", signature + signed)

    def publish_index(self, index):
        manifest, text, name = self.head(), json.dumps(index).encode(), os.urandom(8).hex()
        serial = manifest["lists"]["serial"] + 1
        self.put(f"lists.{serial}.{name}.0", convert("ZSTD_compress", text, 1))
        manifest["lists"] = {"serial": serial, "index": [
            serial, name, hashlib.sha256(text).hexdigest(), len(text), 512 << 10]}
        self.publish_manifest(manifest)

    def leader(self, bucket):
        name = wait_for(lambda: self.ask("INFO", bucket).get("cluster", {}).get("leader"))
        return name.removeprefix("nats-").replace("-", ".")


def convert(function, data, *level):
    out = ctypes.create_string_buffer(512 << 10)
    size = getattr(ctypes.CDLL("libzstd.so.1"), function)(
        out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), *level)
    assert size > 0
    return out.raw[:size]


def bucket_of(key):
    return "head" if key == "head" else "pieces"


def state(gate):
    return gate.json("status")["fleet"]


def is_healthy(gate):
    now = state(gate)
    return now["connected"] and not now["failing"]


def lists(gate):
    return {entry["name"]: entry for entry in gate.json("lists")["lists"]}


def entries(gate):
    return {(each["key"], each["kind"], each["owner"]) for each in gate.json("bans")["bans"]}


def expect_error(gate, text):
    wait_for(lambda: text in (state(gate)["last_error"] or ""), f"the error '{text}'")


def fixtures():
    """A cluster for the module, and a fleet on it for each test."""
    @pytest.fixture(scope="module")
    def cluster():
        if os.geteuid() or not shutil.which("nats-server"):
            pytest.skip("needs root and nats-server")
        with contextlib.closing(Lab()) as made:
            yield Cluster(made)

    @pytest.fixture
    def fleet(lab, cluster):
        cluster.start()
        return Fleet(lab, cluster, f"f{next(cluster.numbers)}")

    return cluster, fleet
