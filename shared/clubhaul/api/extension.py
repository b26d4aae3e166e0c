"""ClusterExtension: OLM v1's, with the decision behind it."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from clubhaul.api.conditions import Observed
from clubhaul.api.model import (
    AGE,
    Column,
    DnsLabel,
    DnsName,
    LabelSelector,
    Model,
    Resource,
    condition_column,
    immutable,
    rules,
    union,
)
from clubhaul.api.names import Names, api
from clubhaul.api.resolution import REQUIRED_BY_ANNOTATION, Resolution
from clubhaul.api.rollout import (
    REMEMBERED,
    Components,
    FailedPivot,
    Install,
    Need,
    Pending,
    Pivot,
    Reviewed,
    Revision,
    Scope,
    StuckPivot,
    Unpublished,
)
from clubhaul.digests import digest_of
from clubhaul.documents import Object

# A version, or the name of a bundle.
Release = Annotated[str, Field(min_length=1, max_length=256)]
_MOVE = "delete the extension with --cascade=orphan, which keeps the operator and its data, and create it again"
_SWITCH = "create another extension for the other package"


class CatalogFilter(Model):
    package_name: DnsName = Field(json_schema_extra=immutable("packageName", _SWITCH))
    """The package, as `clubhaul catalog list` names it. It cannot be changed."""
    version: Annotated[str, Field(max_length=256)] | None = None
    """A version or a range, like 1.2.x or ">=1.2 <2"."""
    channels: Annotated[list[Annotated[str, Field(max_length=253)]], Field(max_length=256)] | None = None
    """The channels to choose from. Without any, all of them."""
    selector: LabelSelector | None = None
    """Which catalogs to look in. Without it, all of them."""
    upgrade_constraint_policy: Literal["CatalogProvided", "SelfCertified"] = "CatalogProvided"
    """SelfCertified ignores the catalog's upgrade edges, and so allows a downgrade."""


class BundleFilter(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(("has(self.name) != has(self.selector)", "set either name or selector"))
    )

    name: DnsName | None = None
    """One Bundle. Set this or the selector."""
    selector: LabelSelector | None = None
    """Of the Bundles that match, the highest version is taken, or else the newest."""


class ExtensionSource(Model):
    model_config = ConfigDict(json_schema_extra=rules(*union("sourceType", {"Catalog": "catalog", "Bundle": "bundle"})))

    source_type: Literal["Catalog", "Bundle"]
    """Set the field of the same name too."""
    catalog: CatalogFilter | None = None
    bundle: BundleFilter | None = None


class ServiceAccount(Model):
    name: DnsName


class KeyOf(Model):
    name: DnsName
    key: Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")] = "values.yaml"


class ValuesFrom(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(("has(self.secret) != has(self.configMap)", "set either secret or configMap"))
    )

    secret: KeyOf | None = None
    config_map: KeyOf | None = None
    path: Annotated[str, Field(min_length=1, max_length=256)] | None = None
    """A name as for --set, like cloud.region. The key's text becomes this one value, instead of being read as YAML."""


class Config(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(("has(self.inline) || has(self.valuesFrom)", "set inline or valuesFrom"))
    )

    config_type: Literal["Inline"]
    inline: Object | None = None
    """A chart's values, or a registry+v1 bundle's watchNamespace, deploymentConfig and the like."""
    values_from: Annotated[list[ValuesFrom], Field(max_length=32)] | None = None
    """More values for a chart, from the extension's namespace. Later ones win, and `inline` wins over all."""


class Override(Model):
    version: Release
    """The version, or the Bundle, that is urgent. Later ones wait as usual."""
    reason: Annotated[str, Field(min_length=1, max_length=1024)]
    """Why it cannot wait. It goes into the history."""


class Approval(Model):
    mode: Literal["Automatic", "Manual"] = "Automatic"
    """With Manual, each install or upgrade waits for `approved`."""
    approved: str | None = None
    """The version, or the Bundle, that may be installed. It covers each hop towards it."""
    digest: Annotated[str, Field(pattern="^(sha256:[0-9a-f]{64})?$")] | None = None
    """`status.pending.digest` as it was reviewed. Other content waits for a new approval."""
    by: Annotated[str, Field(max_length=1024)] | None = None
    """Who approved. Admission accepts only the name of the user who changes the approval."""
    override: Override | None = None
    """Lets an urgent fix pass the windows, freezes and minimum age of every ExtensionPolicy."""


class CrdUpgradeSafety(Model):
    enforcement: Literal["LiveData", "Strict", "None"] = "LiveData"
    """LiveData blocks a CRD change that breaks a stored object, and Strict any that could."""


class Preflight(Model):
    crd_upgrade_safety: CrdUpgradeSafety = Field(default_factory=CrdUpgradeSafety)


class ObjectTarget(Model):
    """The installed objects that have all of the fields given here."""

    group: str | None = None
    kind: str | None = None
    name: str | None = None
    namespace: str | None = None


class IgnoreFields(Model):
    target: ObjectTarget = Field(default_factory=ObjectTarget)
    paths: Annotated[list[Annotated[str, Field(max_length=512, pattern="^/.")]], Field(min_length=1, max_length=64)]
    """JSON pointers, like /spec/replicas."""


class PatchTarget(Model):
    """As in Kustomize: each field but the selectors is a regular expression for the whole value."""

    group: str | None = None
    version: str | None = None
    kind: str | None = None
    name: str | None = None
    namespace: str | None = None
    label_selector: str | None = None
    annotation_selector: str | None = None


class Patch(Model):
    target: PatchTarget | None = None
    """Without it, the object that a strategic-merge patch itself names."""
    patch: Annotated[str, Field(min_length=1, max_length=65536)]
    """A strategic-merge patch or a JSON patch, as YAML or JSON."""


Patches = Annotated[list[Patch], Field(max_length=64)]


class InstallOptions(Model):
    components: Components = "All"
    """APIs is the CRDs, and Controller the rest, so that several controllers can share one set of APIs."""
    preflight: Preflight = Field(default_factory=Preflight)
    create_namespace: bool = False
    """Create the namespace if it is missing, from the bundle's suggested template. It is never deleted."""
    user_roles: bool = True
    """Let a namespace's admins, editors and viewers use the operator's namespaced kinds."""
    ignore_fields: Annotated[list[IgnoreFields], Field(max_length=64)] | None = None
    """Fields that are set when their object is created, and then left to others."""
    patches: Patches | None = None
    """Changes to the rendered objects, made in order."""
    storage_migration: Literal["Automatic", "Manual"] = "Automatic"
    """Whether Clubhaul rewrites stored objects when a release drops a CRD version that they may be stored in."""
    operands: Literal["Watch", "Ignore"] = "Watch"
    """Watch holds the next upgrade while a custom resource that was ready before the last one is not."""
    release_name: Annotated[DnsName, Field(max_length=53)] | None = None
    """What a chart sees as .Release.Name. By default, the extension's name. It cannot be changed."""


class Configuration(Model):
    """`config.inline`, `install.components` and `install.patches`, which a rollback restores together."""

    inline: Object = {}
    components: Components = "All"
    patches: Patches = []

    @property
    def digest(self) -> str:
        return digest_of(self.to_object())


class StoredConfiguration(Model):
    revision: int
    digest: str


class StoredValues(StoredConfiguration):
    instead_of: str | None = None
    """`status.valuesDigest` at the time. Once those values change, they are used again."""


class Rollback(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            ("has(self.configuration) == has(self.insteadOf)", "set configuration and insteadOf together")
        )
    )

    to: Release
    """The version, or the Bundle, of a completed revision. It is returned to while an avoided release runs."""
    avoid: Annotated[list[Release], Field(max_length=256)] = []
    """The releases to keep away, along with the versions between `to` and them. Later ones are taken as usual."""
    configuration: Configuration | None = None
    stored: StoredConfiguration | None = None
    """Where a configuration is that would not fit here. `configuration` then has only what decides the scope."""
    instead_of: str | None = None
    """The digest of the spec's own configuration. Once that is edited, `configuration` no longer stands in for it."""
    values: StoredValues | None = None
    """The revision whose values stand in for those of `config.valuesFrom`."""


class PinnedContent(Model):
    version: Release
    """The version, or the Bundle, that this is about. Other releases are not checked."""
    digest: Annotated[str, Field(pattern="^sha256:[0-9a-f]{64}$")]
    """Its `status.install.digest` on the cluster that it was tried on."""


class Uninstall(Model):
    crds: Literal["DeleteIfEmpty", "Keep", "Delete"] = "DeleteIfEmpty"
    """What becomes of the CRDs. Delete also deletes every custom resource of them."""
    hooks: Literal["Run", "Skip"] = "Run"
    """Whether a chart's pre-delete and post-delete hooks run. Some of them destroy data."""


def _release_name(spec: str) -> str:
    return f"(has({spec}.install) && has({spec}.install.releaseName) ? {spec}.install.releaseName : '')"


class ExtensionSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (f"{_release_name('self')} == {_release_name('oldSelf')}", "install.releaseName cannot be changed")
        )
    )

    namespace: DnsLabel = Field(json_schema_extra=immutable("namespace", _MOVE))
    """Where the bundle's namespaced objects go. It must exist, unless `install.createNamespace` is set."""
    service_account: ServiceAccount | None = None
    """An account in that namespace, which every read and write of installed objects impersonates."""
    source: ExtensionSource
    pinned_content: PinnedContent | None = None
    """What `clubhaul export --pin` sets. That version is not installed with any other content."""
    config: Config | None = None
    approval: Approval = Field(default_factory=Approval)
    dependencies: Literal["Manual", "Automatic"] = "Manual"
    """Manual waits and says what to add. Automatic creates the extensions that are needed."""
    rollback: Rollback | None = None
    """What `clubhaul rollback` sets. Remove it to let the avoided releases back in."""
    on_failure: Literal["Wait", "Rollback"] = "Wait"
    """Wait retries and takes any newer bundle. Rollback returns to the last completed revision."""
    progress_deadline_minutes: Annotated[int, Field(ge=1, le=720)] = 10
    """A pivot that is not healthy after this long has failed. Time in which the cluster is at fault does not count."""
    paused: bool = False
    """Stops every write to installed objects, apart from uninstalling and renewing certificates."""
    revision_history_limit: Annotated[int, Field(ge=1, le=100)] = 5
    """How many revisions are kept, to compare and to roll back to."""
    install: InstallOptions = Field(default_factory=InstallOptions)
    uninstall: Uninstall = Field(default_factory=Uninstall)

    @property
    def own_configuration(self) -> Configuration:
        inline = (self.config and self.config.inline) or {}
        return Configuration(inline=inline, components=self.install.components, patches=self.install.patches or [])

    @property
    def restoring(self) -> Rollback | None:
        """The rollback, while its configuration stands in for the spec's own."""
        rollback = self.rollback
        return rollback if rollback and rollback.instead_of == self.own_configuration.digest else None

    @property
    def configuration(self) -> Configuration:
        """The one that is in effect."""
        return ((rollback := self.restoring) and rollback.configuration) or self.own_configuration

    @property
    def inline(self) -> Object:
        return self.configuration.inline

    @property
    def digest(self) -> str:
        """Of what it asks to have installed."""
        return digest_of([self.source.to_object(), self.own_configuration.digest])

    @property
    def values_from(self) -> list[ValuesFrom]:
        return (self.config and self.config.values_from) or []

    def restoring_values(self, present: str | None) -> StoredValues | None:
        """A rollback's values, while they stand in for those that have this digest."""
        stored = self.rollback and self.rollback.values
        return stored if stored and stored.instead_of == present else None


class ExtensionStatus(Observed):
    resolution: Resolution | None = None
    install: Install | None = None
    pivot: Pivot | None = None
    pending: Pending | None = None
    stuck_pivots: Annotated[list[StuckPivot], Field(max_length=REMEMBERED)] = []
    """Emptied, like failedPivots, when a pivot to another bundle than the installed one completes."""
    failed_pivots: Annotated[list[FailedPivot], Field(max_length=REMEMBERED)] = []
    revisions: list[Revision] = []
    """The latest pivots, oldest first."""
    reviewed: Reviewed | None = None
    """The last `approval.digest` whose pivot has started. It holds no later release."""
    scope: Scope | None = None
    """Of the revision in flight, or else the installed one."""
    skipped: list[str] = []
    """What is left out, and why. An optional object whose API the cluster lacks is applied when that appears."""
    needs: list[Need] = []
    """What the pods of a rollout lack, and another workload of the bundle may yet create."""
    unpublished: list[Unpublished] = []
    """Events that are kept until NATS can store them, oldest first."""
    values_digest: str | None = None
    """Of what `config.valuesFrom` holds. It is made with a secret key, so no guess can be checked against it."""

    @property
    def running(self) -> Pivot | Install | None:
        return self.pivot or self.install

    @property
    def in_place(self) -> int | None:
        """The revision whose objects are applied. A pivot's own come only after its first hooks."""
        if self.pivot and self.pivot.hooks and self.pivot.hooks[0].startswith("pre-"):
            return self.pivot.replaces
        return self.running.revision if self.running else None

    @property
    def delete_hooks(self) -> dict[str, list[str]]:
        return next((found.delete_hooks for found in self.revisions if found.number == self.in_place), None) or {}

    def failed_under(self, extension: "ClusterExtension") -> list[FailedPivot]:
        """Since the spec, or what `valuesFrom` holds, was last changed."""

        def same_spec(failed: FailedPivot) -> bool:
            if failed.uid in (None, extension.metadata.uid):
                return failed.generation == extension.metadata.generation
            return failed.spec_digest == extension.spec.digest

        return [f for f in self.failed_pivots if f.values_digest == self.values_digest and same_spec(f)]


class ClusterExtension(Resource):
    """An operator that should be installed and kept upgraded."""

    COLUMNS = [
        Column(name="Installed Bundle", json_path=".status.install.bundle.name"),
        Column(name="Version", json_path=".status.install.bundle.version"),
        condition_column("Installed"),
        condition_column("Progressing"),
        condition_column("Ready"),
        AGE,
    ]
    RULES = [("size(self.metadata.name) <= 63", "the name is used as a label, so it can have at most 63 characters")]

    spec: ExtensionSpec
    status: ExtensionStatus = Field(default_factory=ExtensionStatus)

    @classmethod
    def names(cls) -> Names:
        return api().extension

    @property
    def decided(self) -> Resolution | None:
        """The decision, if it was made for this very object and this very spec."""
        found = self.status.resolution
        current = found and (found.uid, found.generation) == (self.metadata.uid, self.metadata.generation)
        return found if current else None

    @property
    def required_by(self) -> list[str]:
        """The extensions for whose sake it was made."""
        return self.metadata.annotations.get(REQUIRED_BY_ANNOTATION, "").replace(",", " ").split()


class StatusCopy(Model):
    name: str
    namespace: str
    release_name: str | None = None
    status: ExtensionStatus
