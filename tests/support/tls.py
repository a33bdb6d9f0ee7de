"""Certificates for the tests of TLS."""
import ssl
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.client import Client
from tests.support.server import Server


class Certificate(NamedTuple):
    cert: Path
    key: Path


def make_certificate(folder: Path, name: str, alternative_name: str = "IP:127.0.0.1",
                     issuer: Certificate | None = None) -> Certificate:
    """Its common name is `name`. Without an issuer it signs itself, and may sign others."""
    made = Certificate(folder / f"{name}.crt", folder / f"{name}.key")
    signing = ["-CA", str(issuer.cert), "-CAkey", str(issuer.key)] if issuer else []
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                    f"/CN={name}", "-addext", f"subjectAltName={alternative_name}", *signing,
                    "-out", made.cert, "-keyout", made.key], check=True, capture_output=True)
    return made


class Authority:
    """Issues certificates, and sets up servers and clients that trust one another."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.root = make_certificate(folder, "authority")
        self.server = self.issue("server")
        self.client = self.issue("client")

    def issue(self, name: str) -> Certificate:
        return make_certificate(self.folder, name, issuer=self.root)

    def secure(self, server: Server) -> Server:
        """Gives a server that has not started a `tls_port`, beside its plain one."""
        server.settings |= {"tls_port": server.reserve_port(), "tls_cert_file": self.server.cert,
                            "tls_key_file": self.server.key, "tls_ca_cert_file": self.root.cert}
        return server

    def context(self, identity: Certificate | None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.root.cert)
        if identity:
            context.load_cert_chain(*identity)
        return context

    def connect(self, server: Server, context: ssl.SSLContext | None = None) -> Client:
        client = server.client(port=int(str(server.settings["tls_port"])))
        client.socket = (context or self.context(self.client)).wrap_socket(
            client.socket, server_hostname="127.0.0.1")
        return client
