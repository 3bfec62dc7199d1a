"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler, secured as kubeadm would."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from trimtab.sandbox.processes import LOOPBACK, Process, ProcessGroup
from trimtab_core.certificates import new_authority, new_client_certificate, new_server_certificate

FRONT_PROXY_NAME = "front-proxy-client"


def flags(values: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items()]


class ControlPlane:
    def __init__(self, processes: ProcessGroup, binaries: Mapping[str, Path]) -> None:
        self._processes = processes
        self._binaries = binaries
        self._directory = processes.directory
        self._port = processes.free_port()
        self._etcd_url = f"http://{LOOPBACK}:{processes.free_port()}"
        self.url = f"https://{LOOPBACK}:{self._port}"
        self.authority = new_authority("sandbox-ca")
        self.front_proxy_authority = new_authority("sandbox-front-proxy-ca")
        self.authority_file, _ = self.authority.save(self._directory, "ca")
        self.kubeconfig = self.certificate_kubeconfig("admin", ["system:masters"])
        self.audit_log = self._directory / "audit.log"
        self.running: dict[str, Process] = {}
        self._commands: dict[str, list[object]] = {}

    def write_kubeconfig(
        self, name: str, user: Mapping[str, object], namespace: str = "default", server: str = ""
    ) -> Path:
        cluster = {"server": server or self.url, "certificate-authority": str(self.authority_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [
                {"name": "sandbox", "context": {"cluster": "sandbox", "user": name, "namespace": namespace}}
            ],
        }
        path = self._directory / f"{name}.kubeconfig"
        path.write_text(json.dumps(config, indent=2))
        return path

    def certificate_kubeconfig(self, user: str, groups: Sequence[str] = ()) -> Path:
        name = user.replace(":", "-")
        certificate, key = new_client_certificate(self.authority, user, groups).save(self._directory, name)
        return self.write_kubeconfig(name, {"client-certificate": str(certificate), "client-key": str(key)})

    def audit_flags(self, policy: Mapping[str, object]) -> dict[str, object]:
        """For an API server that writes `audit_log`, and never rotates it."""
        policy_file = self._directory / "audit-policy.json"
        policy_file.write_text(json.dumps(policy))
        return {
            "audit-policy-file": policy_file,
            "audit-log-path": self.audit_log,
            "audit-log-maxsize": 100_000,
        }

    def start_api_server(self, more_flags: Mapping[str, object] | None = None) -> None:
        peer_url = f"http://{LOOPBACK}:{self._processes.free_port()}"
        etcd = {
            "data-dir": self._directory / "etcd",
            "listen-client-urls": self._etcd_url,
            "advertise-client-urls": self._etcd_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            "unsafe-no-fsync": "true",
        }
        self._start("etcd", etcd)

        serving = new_server_certificate(self.authority, [LOOPBACK, "localhost"]).save(
            self._directory, "apiserver"
        )
        proxy = new_client_certificate(self.front_proxy_authority, FRONT_PROXY_NAME).save(
            self._directory, "proxy"
        )
        proxy_authority_file, _ = self.front_proxy_authority.save(self._directory, "front-proxy-ca")
        _, token_key = new_authority("service-accounts").save(self._directory, "service-accounts")
        api_server = {
            "etcd-servers": self._etcd_url,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "secure-port": self._port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "127.1.0.0/16",
            "tls-cert-file": serving[0],
            "tls-private-key-file": serving[1],
            "client-ca-file": self.authority_file,
            "authorization-mode": "RBAC",
            "service-account-issuer": self.url,
            "service-account-key-file": token_key,
            "service-account-signing-key-file": token_key,
            "requestheader-client-ca-file": proxy_authority_file,
            "requestheader-allowed-names": FRONT_PROXY_NAME,
            "requestheader-username-headers": "X-Remote-User",
            "requestheader-group-headers": "X-Remote-Group",
            "requestheader-extra-headers-prefix": "X-Remote-Extra-",
            "proxy-client-cert-file": proxy[0],
            "proxy-client-key-file": proxy[1],
            # With no node lifecycle controller, nothing would lift the not-ready taint.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            **(more_flags or {}),
        }
        self._start("kube-apiserver", api_server)

    def start_controllers(self, manager_flags: Mapping[str, str]) -> None:
        shared = {"leader-elect": "false", "secure-port": 0, "kube-api-qps": 200, "kube-api-burst": 400}
        manager = {
            "kubeconfig": self.certificate_kubeconfig("system:kube-controller-manager"),
            # With its own account, the HPA meets the adapter's authorisation as it would anywhere.
            "use-service-account-credentials": "true",
            "controllers": "*,-node-lifecycle-controller",
            "root-ca-file": self.authority_file,
            "flex-volume-plugin-dir": self._directory / "volume-plugins",
            **manager_flags,
        }
        self._start("kube-controller-manager", shared | manager)
        self._start(
            "kube-scheduler", shared | {"kubeconfig": self.certificate_kubeconfig("system:kube-scheduler")}
        )

    def start_again(self, program: str) -> None:
        """For one of `running` that has been stopped. It keeps its flags and its data."""
        self.running[program] = self._processes.start(program, self._commands[program])

    def _start(self, program: str, options: Mapping[str, object]) -> None:
        self._commands[program] = [self._binaries[program], *flags(options)]
        self.start_again(program)
