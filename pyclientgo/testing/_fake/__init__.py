"""The API server in memory that `FakeCluster` and `FakeSource` are made of.

It works on plain JSON, and never changes an object that has been stored.

    _cluster, _requests     what a test sees: clients, the log of requests, injected failures
    _source                 `FakeSource`, which by_manager the storage and the reads
    _backend, _server       from a client's request to the code for its verb
    _catalog, _kinds        what is served; `_builtin` has the ways in which built-in kinds differ
    _shapes, _decoding      schemas, and what is left of a body once it has been read by one
    _storage, _reads        objects and their history; lists and watches, narrowed by `_selection`
    _writes, _deletion      the life of an object; `_bodies`, `_patches` and `_scale` lead there
    _ownership              managedFields and server-side apply, built on `_fields` and `_merging`
"""
