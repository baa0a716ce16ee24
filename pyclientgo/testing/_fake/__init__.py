"""The in-memory API server behind `FakeCluster` and `FakeSource`.

It works on plain JSON. A stored object is never changed in place: a write stores a new one.

    _cluster, _requests     What a test uses: clients, the request log and injected failures.
    _source                 `FakeSource`, which reuses the storage and the reads.
    _backend, _server       Pass a client's request to the code for its verb.
    _catalog, _kinds        The kinds that are served.
    _builtin                The special cases of built-in kinds.
    _shapes, _decoding      Simplified schemas, and decoding a request body with one.
    _storage                The objects and their history.
    _reads, _selection      Lists and watches, and their selectors.
    _bodies, _patches       Work out the object that a write asks for.
    _scale                  The `scale` subresource.
    _writes, _deletion      Create, replace and delete objects.
    _validation, _refusals  The checks on a write, and the errors that the server returns.
    _ownership              managedFields and server-side apply, built on `_fields` and `_merging`.
"""
