"""Runs a command while a scratch PostgreSQL cluster serves loopback.

The command finds its URL, without a database, in TEST_POSTGRES. TEST_POSTGRES_FOLDER holds the Unix socket, and ca.crt,
which signed the server's certificate for `localhost`. The user `tls_only` is let in only over TLS, and `plain_only` only
without. With --durable as the first argument, the server has its default settings for writing, as a benchmark needs.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

HOST = "127.0.0.1"
USER, PASSWORD = "tests", "test-passw0rd"
ACCESS = f"""
local all all scram-sha-256
hostnossl all tls_only {HOST}/32 reject
hostssl all plain_only {HOST}/32 reject
host all all {HOST}/32 scram-sha-256
host replication all {HOST}/32 scram-sha-256
"""
FOR_TESTS = {"fsync": "off", "wal_level": "logical", "max_replication_slots": 64, "max_wal_senders": 64}
# The server refuses to run as root.
OWNER = "nobody" if os.geteuid() == 0 else None


def main() -> int:
    is_durable = sys.argv[1] == "--durable"
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def run(*command: str) -> None:
            subprocess.run(command, cwd=folder, user=OWNER, check=True, stdout=subprocess.DEVNULL)

        if OWNER:
            shutil.chown(folder, OWNER)
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "data", "-U", USER, "--pwfile=password", "--auth=scram-sha-256", "-NE", "UTF8", "--no-locale")
        key = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        script = f"""{" ".join(key)} -subj /CN=authority -keyout ca.key -out ca.crt
            {" ".join(key)} -subj /CN=localhost -keyout data/server.key -out data/server.crt -CA ca.crt -CAkey ca.key \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"""
        run("bash", "-ec", f"{{ {script}; }} 2>openssl.log")
        Path(folder, "data/pg_hba.conf").write_text(ACCESS)
        settings: dict[str, object] = {
            "port": port,
            "listen_addresses": HOST,
            "unix_socket_directories": folder,
            "ssl": "on",
        }
        settings |= {} if is_durable else FOR_TESTS
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        run("pg_ctl", "start", "--pgdata=data", "--log=server.log", f"--options={options}")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        environment |= {
            "TEST_POSTGRES": f"postgresql://{USER}:{PASSWORD}@{HOST}:{port}",
            "TEST_POSTGRES_FOLDER": folder,
        }
        try:
            return subprocess.call(sys.argv[1 + is_durable :], env=environment)
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")


if __name__ == "__main__":
    sys.exit(main())
