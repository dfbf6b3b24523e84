import pytest
import yaml

from coldaisle_cluster.api.client import current_namespace
from coldaisle_models.support.errors import InputError


@pytest.mark.parametrize(("context", "expected"), [({"namespace": "ops"}, "ops"), ({}, "default")])
def test_the_namespace_is_the_contexts(tmp_path, monkeypatch, context, expected):
    kubeconfig = {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "lab", **context}}],
        "clusters": [{"name": "lab", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [],
    }
    (tmp_path / "config").write_text(yaml.safe_dump(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert current_namespace() == expected


def test_a_missing_kubeconfig_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    with pytest.raises(InputError, match=r"no cluster to talk to in .*absent"):
        current_namespace()


@pytest.mark.parametrize("content", [b"", b"words", b"\x1f\x8b"])
def test_a_file_that_is_no_kubeconfig_is_named(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(InputError, match="config: it is empty, or not a kubeconfig"):
        current_namespace(tmp_path / "config")
