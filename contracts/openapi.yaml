openapi: 3.1.0
info:
  title: Clubhaul catalogs
  version: "1"
  description: The HTTP API of OLM v1's catalogd.
paths:
  /catalogs/{catalog}/api/v1/all:
    parameters:
    - name: catalog
      in: path
      description: The name of the ClusterCatalog.
      schema:
        type: string
      required: true
    - name: Range
      in: header
      description: One range of bytes of the uncompressed catalog.
      schema:
        type: string
    - name: If-Range
      in: header
      description: Apply the range only if the ETag or Last-Modified is still this.
      schema:
        type: string
    - name: If-None-Match
      in: header
      description: The ETag of an earlier response.
      schema:
        type: string
    - name: If-Modified-Since
      in: header
      description: The Last-Modified of an earlier response.
      schema:
        type: string
    get:
      operationId: getAll
      summary: Every blob of a catalog.
      responses:
        "200":
          description: One blob a line, in gzip if the client accepts it.
          headers:
            ETag:
              description: The digest of the snapshot.
              schema:
                type: string
            Last-Modified:
              description: When the snapshot was published.
              schema:
                type: string
          content:
            application/jsonl:
              schema:
                type: string
        "206":
          description: The range that was asked for.
          headers:
            ETag:
              description: The digest of the snapshot.
              schema:
                type: string
            Last-Modified:
              description: When the snapshot was published.
              schema:
                type: string
          content:
            application/jsonl:
              schema:
                type: string
        "304":
          description: The catalog has not changed.
        "404":
          description: No catalog of that name is served.
        "412":
          description: If-Match or If-Unmodified-Since does not hold.
        "416":
          description: The range is past the end.
        "503":
          description: This replica is still fetching the catalog. Retry-After says when to try again.
    head:
      operationId: headAll
      summary: Every blob of a catalog.
      responses:
        "200":
          description: One blob a line, in gzip if the client accepts it.
          headers:
            ETag:
              description: The digest of the snapshot.
              schema:
                type: string
            Last-Modified:
              description: When the snapshot was published.
              schema:
                type: string
          content:
            application/jsonl:
              schema:
                type: string
        "206":
          description: The range that was asked for.
          headers:
            ETag:
              description: The digest of the snapshot.
              schema:
                type: string
            Last-Modified:
              description: When the snapshot was published.
              schema:
                type: string
          content:
            application/jsonl:
              schema:
                type: string
        "304":
          description: The catalog has not changed.
        "404":
          description: No catalog of that name is served.
        "412":
          description: If-Match or If-Unmodified-Since does not hold.
        "416":
          description: The range is past the end.
        "503":
          description: This replica is still fetching the catalog. Retry-After says when to try again.
  /catalogs/{catalog}/api/v1/metas:
    parameters:
    - name: catalog
      in: path
      description: The name of the ClusterCatalog.
      schema:
        type: string
      required: true
    - name: schema
      in: query
      description: Only blobs whose schema is exactly this.
      schema:
        type: string
    - name: package
      in: query
      description: Only blobs whose package is exactly this.
      schema:
        type: string
    - name: name
      in: query
      description: Only blobs whose name is exactly this.
      schema:
        type: string
    - name: If-None-Match
      in: header
      description: The ETag of an earlier response.
      schema:
        type: string
    - name: If-Modified-Since
      in: header
      description: The Last-Modified of an earlier response.
      schema:
        type: string
    get:
      operationId: getMetas
      summary: The blobs that match, if any.
      responses:
        "200":
          description: One blob a line, in gzip if the client accepts it.
          headers:
            ETag:
              description: The digest of the snapshot.
              schema:
                type: string
            Last-Modified:
              description: When the snapshot was published.
              schema:
                type: string
          content:
            application/jsonl:
              schema:
                type: string
        "304":
          description: The catalog has not changed.
        "400":
          description: There is another query parameter.
        "404":
          description: No catalog of that name is served.
        "412":
          description: If-Match or If-Unmodified-Since does not hold.
        "503":
          description: This replica is still fetching the catalog. Retry-After says when to try again.
    head:
      operationId: headMetas
      summary: The blobs that match, if any.
      responses:
        "200":
          description: One blob a line, in gzip if the client accepts it.
          headers:
            ETag:
              description: The digest of the snapshot.
              schema:
                type: string
            Last-Modified:
              description: When the snapshot was published.
              schema:
                type: string
          content:
            application/jsonl:
              schema:
                type: string
        "304":
          description: The catalog has not changed.
        "400":
          description: There is another query parameter.
        "404":
          description: No catalog of that name is served.
        "412":
          description: If-Match or If-Unmodified-Since does not hold.
        "503":
          description: This replica is still fetching the catalog. Retry-After says when to try again.
