"""Read `config.valuesFrom`. No message quotes what a key holds."""

import base64
from collections.abc import Mapping

from clubhaul.api.extension import ExtensionSpec, ValuesFrom
from clubhaul.documents import Object, UnreadableError, at, parse_documents
from clubhaul.errors import ConfigError
from clubhaul.install.values import merged, values_in, with_value
from clubhaul.kube import Kube, Ref


def holder_of(source: ValuesFrom, namespace: str) -> tuple[Ref, str]:
    """The object, and the key."""
    named = source.secret or source.config_map
    assert named
    return Ref("v1", "Secret" if source.secret else "ConfigMap", named.name, namespace), named.key


async def read_values(kube: Kube, spec: ExtensionSpec) -> Object:
    refs = {holder_of(source, spec.namespace)[0] for source in spec.values_from}
    return values_among({ref: await kube.get(ref) for ref in sorted(refs)}, spec)


def values_among(holders: Mapping[Ref, Object | None], spec: ExtensionSpec) -> Object:
    values: Object = {}
    for source in spec.values_from:
        ref, key = holder_of(source, spec.namespace)
        text, where = _text(ref, key, holders.get(ref)), f"The key {key} of the {ref}"
        try:
            if source.path:
                values = with_value(values, source.path, text.decode())
            else:
                values = merged(values, values_in(parse_documents(text, where)))
        except UnicodeDecodeError:
            raise ConfigError(f"{where} is not text in UTF-8. Correct it.") from None
        except UnreadableError as error:
            raise ConfigError(f"{str(error).partition(': ')[0]} cannot be read. Correct the YAML.") from None
    return values


def _text(ref: Ref, key: str, live: Object | None) -> bytes:
    if (text := at(live, "data", key)) is not None:
        return base64.b64decode(text) if ref.kind == "Secret" else str(text).encode()
    if (encoded := at(live, "binaryData", key)) is not None:
        return base64.b64decode(encoded)
    needs = f"config.valuesFrom needs the key {key} of the {ref}"
    if live:
        raise ConfigError(f"{needs}, which has no such key. Add it, or correct the name.")
    kind = "secret generic" if ref.kind == "Secret" else "configmap"
    command = f"kubectl create {kind} {ref.name} --from-file={key}=FILE -n {ref.namespace}"
    raise ConfigError(f"{needs}, which does not exist. Create it: {command}")
