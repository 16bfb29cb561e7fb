"""The verbs that read an offer and write an upload, and the clearing away of those that were left."""

from stead.actors.keys import KeyType
from stead.hostnode.runtime.definition import Call, HostContext, handles
from stead.messages.stream import ReadOffer, ReleaseOffer, WriteUpload

_FILES_KEY = KeyType("stream-files")()
_CLEARING_S = 300.0


class StreamVerbs:
    def __init__(self, host: HostContext) -> None:
        self._streams = host.streams
        self._files = files = host.streams.files
        self.clearing = host.periodic(_FILES_KEY, files.forget_old, lambda: _CLEARING_S if files.has_any() else None)
        files.on_added = lambda: self.clearing.run_in(_CLEARING_S)
        host.on_stopping.append(host.streams.close)

    @handles(ReadOffer, keys=lambda verb: ())
    def _read(self, verb: ReadOffer, call: Call) -> None:
        self._streams.serve(verb, call, lambda stream: self._files.send_offer(verb.id, verb.offset, stream))

    @handles(ReleaseOffer, keys=lambda verb: (_FILES_KEY,))
    def _release(self, verb: ReleaseOffer, call: Call) -> None:
        self._files.release_offer(verb.id)

    @handles(WriteUpload, keys=lambda verb: ())
    def _write(self, verb: WriteUpload, call: Call) -> None:
        self._streams.serve(verb, call, lambda stream: self._files.receive_upload(verb.upload, stream))
