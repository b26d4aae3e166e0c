asyncapi: 3.0.0
info:
  title: Clubhaul events
  version: "1"
  description: CloudEvents in the stream CLUBHAUL.
defaultContentType: application/cloudevents+json
channels:
  adoption.completed:
    address: clubhaul.v1.adoption.completed.{object}
    description: The extension runs the operator, and its origin has nothing more to do with it.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      AdoptionCompleted:
        name: dev.clubhaul.adoption.completed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/adoption.completed.v1.schema.json
  adoption.started:
    address: clubhaul.v1.adoption.started.{object}
    description: The applier is about to take the operator's objects, and to make its origin let go of them.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      AdoptionStarted:
        name: dev.clubhaul.adoption.started.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/adoption.started.v1.schema.json
  bundle.collected:
    address: clubhaul.v1.bundle.collected.{object}
    description: A Bundle of a catalog install was deleted, because no revision needs it.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      BundleCollected:
        name: dev.clubhaul.bundle.collected.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/bundle.collected.v1.schema.json
  bundle.failed:
    address: clubhaul.v1.bundle.failed.{object}
    description: A bundle could not be fetched or read, or a SourcePolicy refuses it. It is tried again.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      BundleFailed:
        name: dev.clubhaul.bundle.failed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/bundle.failed.v1.schema.json
  bundle.unpacked:
    address: clubhaul.v1.bundle.unpacked.{object}
    description: A bundle's content is in the object store.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      BundleUnpacked:
        name: dev.clubhaul.bundle.unpacked.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/bundle.unpacked.v1.schema.json
  catalog.failed:
    address: clubhaul.v1.catalog.failed.{object}
    description: A catalog could not be loaded. Its last good snapshot stays in use.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      CatalogFailed:
        name: dev.clubhaul.catalog.failed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/catalog.failed.v1.schema.json
  catalog.published:
    address: clubhaul.v1.catalog.published.{object}
    description: A catalog has a new snapshot.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      CatalogPublished:
        name: dev.clubhaul.catalog.published.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/catalog.published.v1.schema.json
  catalog.recovered:
    address: clubhaul.v1.catalog.recovered.{object}
    description: A catalog that had failed loads again, and has the snapshot that it had.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      CatalogRecovered:
        name: dev.clubhaul.catalog.recovered.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/catalog.recovered.v1.schema.json
  catalog.removed:
    address: clubhaul.v1.catalog.removed.{object}
    description: A catalog was deleted or made unavailable.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      CatalogRemoved:
        name: dev.clubhaul.catalog.removed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/catalog.removed.v1.schema.json
  cluster.restored:
    address: clubhaul.v1.cluster.restored.{object}
    description: The cluster is older than its history, as after etcd was restored from a backup. The history goes on.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      ClusterRestored:
        name: dev.clubhaul.cluster.restored.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/cluster.restored.v1.schema.json
  drift.corrected:
    address: clubhaul.v1.drift.corrected.{object}
    description: Someone changed or deleted an installed object, and it was restored.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      DriftCorrected:
        name: dev.clubhaul.drift.corrected.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/drift.corrected.v1.schema.json
  extension.recovered:
    address: clubhaul.v1.extension.recovered.{object}
    description: What is installed is healthy again.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      ExtensionRecovered:
        name: dev.clubhaul.extension.recovered.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/extension.recovered.v1.schema.json
  extension.removed:
    address: clubhaul.v1.extension.removed.{object}
    description: An extension was uninstalled.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      ExtensionRemoved:
        name: dev.clubhaul.extension.removed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/extension.removed.v1.schema.json
  extension.unhealthy:
    address: clubhaul.v1.extension.unhealthy.{object}
    description: What is installed has stopped being healthy.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      ExtensionUnhealthy:
        name: dev.clubhaul.extension.unhealthy.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/extension.unhealthy.v1.schema.json
  operands.changed:
    address: clubhaul.v1.operands.changed.{object}
    description: Custom resources that were ready before an upgrade have stopped being so, or all are ready again.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      OperandsChanged:
        name: dev.clubhaul.operands.changed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/operands.changed.v1.schema.json
  pivot.blocked:
    address: clubhaul.v1.pivot.blocked.{object}
    description: A pivot that is decided does not start. That is told once for each decision and cause.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotBlocked:
        name: dev.clubhaul.pivot.blocked.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.blocked.v1.schema.json
  pivot.completed:
    address: clubhaul.v1.pivot.completed.{object}
    description: Every object is applied and healthy, and the old ones are pruned.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotCompleted:
        name: dev.clubhaul.pivot.completed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.completed.v1.schema.json
  pivot.failed:
    address: clubhaul.v1.pivot.failed.{object}
    description: A pivot passed its deadline, or crashed soon after it completed. It may still recover.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotFailed:
        name: dev.clubhaul.pivot.failed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.failed.v1.schema.json
  pivot.interrupted:
    address: clubhaul.v1.pivot.interrupted.{object}
    description: Another pivot has taken the place of one that had neither completed nor failed.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotInterrupted:
        name: dev.clubhaul.pivot.interrupted.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.interrupted.v1.schema.json
  pivot.proposed:
    address: clubhaul.v1.pivot.proposed.{object}
    description: A pivot waits for approval.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotProposed:
        name: dev.clubhaul.pivot.proposed.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.proposed.v1.schema.json
  pivot.started:
    address: clubhaul.v1.pivot.started.{object}
    description: The applier is about to write a bundle's objects.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotStarted:
        name: dev.clubhaul.pivot.started.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.started.v1.schema.json
  pivot.stuck:
    address: clubhaul.v1.pivot.stuck.{object}
    description: A pivot in flight does not get on. Its deadline has not failed it, and it may still complete.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      PivotStuck:
        name: dev.clubhaul.pivot.stuck.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/pivot.stuck.v1.schema.json
  resolution.decided:
    address: clubhaul.v1.resolution.decided.{object}
    description: The resolver chose what an extension should run, kept it where it is, or refused.
    parameters:
      object:
        description: The object's name, with a dot written as %2E.
    messages:
      ResolutionDecided:
        name: dev.clubhaul.resolution.decided.v1
        payload:
          schemaFormat: application/schema+json;version=draft-07
          schema:
            $ref: events/resolution.decided.v1.schema.json
operations:
  applier.receive.bundle.failed:
    action: receive
    channel:
      $ref: '#/channels/bundle.failed'
    tags:
    - name: applier
  applier.receive.bundle.unpacked:
    action: receive
    channel:
      $ref: '#/channels/bundle.unpacked'
    tags:
    - name: applier
  applier.send.adoption.completed:
    action: send
    channel:
      $ref: '#/channels/adoption.completed'
    tags:
    - name: applier
  applier.send.adoption.started:
    action: send
    channel:
      $ref: '#/channels/adoption.started'
    tags:
    - name: applier
  applier.send.drift.corrected:
    action: send
    channel:
      $ref: '#/channels/drift.corrected'
    tags:
    - name: applier
  applier.send.extension.recovered:
    action: send
    channel:
      $ref: '#/channels/extension.recovered'
    tags:
    - name: applier
  applier.send.extension.removed:
    action: send
    channel:
      $ref: '#/channels/extension.removed'
    tags:
    - name: applier
  applier.send.extension.unhealthy:
    action: send
    channel:
      $ref: '#/channels/extension.unhealthy'
    tags:
    - name: applier
  applier.send.operands.changed:
    action: send
    channel:
      $ref: '#/channels/operands.changed'
    tags:
    - name: applier
  applier.send.pivot.blocked:
    action: send
    channel:
      $ref: '#/channels/pivot.blocked'
    tags:
    - name: applier
  applier.send.pivot.completed:
    action: send
    channel:
      $ref: '#/channels/pivot.completed'
    tags:
    - name: applier
  applier.send.pivot.failed:
    action: send
    channel:
      $ref: '#/channels/pivot.failed'
    tags:
    - name: applier
  applier.send.pivot.interrupted:
    action: send
    channel:
      $ref: '#/channels/pivot.interrupted'
    tags:
    - name: applier
  applier.send.pivot.proposed:
    action: send
    channel:
      $ref: '#/channels/pivot.proposed'
    tags:
    - name: applier
  applier.send.pivot.started:
    action: send
    channel:
      $ref: '#/channels/pivot.started'
    tags:
    - name: applier
  applier.send.pivot.stuck:
    action: send
    channel:
      $ref: '#/channels/pivot.stuck'
    tags:
    - name: applier
  catalog-watcher.send.catalog.failed:
    action: send
    channel:
      $ref: '#/channels/catalog.failed'
    tags:
    - name: catalog-watcher
  catalog-watcher.send.catalog.published:
    action: send
    channel:
      $ref: '#/channels/catalog.published'
    tags:
    - name: catalog-watcher
  catalog-watcher.send.catalog.recovered:
    action: send
    channel:
      $ref: '#/channels/catalog.recovered'
    tags:
    - name: catalog-watcher
  catalog-watcher.send.catalog.removed:
    action: send
    channel:
      $ref: '#/channels/catalog.removed'
    tags:
    - name: catalog-watcher
  resolver.receive.catalog.published:
    action: receive
    channel:
      $ref: '#/channels/catalog.published'
    tags:
    - name: resolver
  resolver.receive.catalog.removed:
    action: receive
    channel:
      $ref: '#/channels/catalog.removed'
    tags:
    - name: resolver
  resolver.receive.pivot.completed:
    action: receive
    channel:
      $ref: '#/channels/pivot.completed'
    tags:
    - name: resolver
  resolver.receive.pivot.failed:
    action: receive
    channel:
      $ref: '#/channels/pivot.failed'
    tags:
    - name: resolver
  resolver.send.cluster.restored:
    action: send
    channel:
      $ref: '#/channels/cluster.restored'
    tags:
    - name: resolver
  resolver.send.resolution.decided:
    action: send
    channel:
      $ref: '#/channels/resolution.decided'
    tags:
    - name: resolver
  unpacker.receive.resolution.decided:
    action: receive
    channel:
      $ref: '#/channels/resolution.decided'
    tags:
    - name: unpacker
  unpacker.send.bundle.collected:
    action: send
    channel:
      $ref: '#/channels/bundle.collected'
    tags:
    - name: unpacker
  unpacker.send.bundle.failed:
    action: send
    channel:
      $ref: '#/channels/bundle.failed'
    tags:
    - name: unpacker
  unpacker.send.bundle.unpacked:
    action: send
    channel:
      $ref: '#/channels/bundle.unpacked'
    tags:
    - name: unpacker
