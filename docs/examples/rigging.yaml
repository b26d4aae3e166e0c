# Two packages that move together, for the examples in the docs.
schema: olm.package
name: mast
defaultChannel: stable
---
schema: olm.channel
package: mast
name: stable
entries:
- name: mast.v1.0.0
- name: mast.v2.0.0
  replaces: mast.v1.0.0
- name: mast.v3.0.0
  replaces: mast.v2.0.0
  skipRange: <3.0.0
---
schema: olm.bundle
package: mast
name: mast.v1.0.0
image: registry.example/mast:1.0.0
properties:
- type: olm.package
  value:
    packageName: mast
    version: 1.0.0
- type: olm.package.required
  value:
    packageName: sail
    versionRange: 1.0.0
---
schema: olm.bundle
package: mast
name: mast.v2.0.0
image: registry.example/mast:2.0.0
properties:
- type: olm.package
  value:
    packageName: mast
    version: 2.0.0
- type: olm.package.required
  value:
    packageName: sail
    versionRange: 2.0.0
---
schema: olm.bundle
package: mast
name: mast.v3.0.0
image: registry.example/mast:3.0.0
properties:
- type: olm.package
  value:
    packageName: mast
    version: 3.0.0
- type: olm.package.required
  value:
    packageName: sail
    versionRange: 2.0.0
- type: olm.csv.metadata
  value:
    description: Holds the sail upright.
    minKubeVersion: 1.33.0
---
schema: olm.package
name: sail
defaultChannel: stable
---
schema: olm.channel
package: sail
name: stable
entries:
- name: sail.v1.0.0
- name: sail.v2.0.0
  replaces: sail.v1.0.0
---
schema: olm.bundle
package: sail
name: sail.v1.0.0
image: registry.example/sail:1.0.0
properties:
- type: olm.package
  value:
    packageName: sail
    version: 1.0.0
---
schema: olm.bundle
package: sail
name: sail.v2.0.0
image: registry.example/sail:2.0.0
properties:
- type: olm.package
  value:
    packageName: sail
    version: 2.0.0
