"""Makes the live source that a list of sources names, whether that is a stream of poses or not."""

from collections.abc import Iterable, Sequence
from typing import cast
from urllib.parse import parse_qsl, unquote

from kinemime.common.errors import InputError
from kinemime.motion.body import Pose
from kinemime.pipeline.live.pose_sources import LiveSource, Source, TrackingSettings, is_pose_stream, live_source
from kinemime.pipeline.live.pose_streams.feed import Feed
from kinemime.pipeline.live.pose_streams.pose_stream import PoseStream
from kinemime.pipeline.live.udp_address import udp_address
from kinemime.pipeline.source_names import STANDARD_STREAM

_NATNET_FORM = "natnet://HOST:PORT/SKELETON?up=z"


def any_live_source(sources: Sequence[Source], tracking: TrackingSettings) -> LiveSource:
    if not any(map(is_pose_stream, sources)):
        return live_source(sources, tracking)
    if len(sources) > 1 or tracking.cameras:
        raise InputError("A stream of poses has no camera. Give it alone, without `cameras=`.")
    return PoseStream(_feed(cast("str | Iterable[Pose]", sources[0])))


def _feed(source: str | Iterable[Pose]) -> Feed:
    if not isinstance(source, str) or source == STANDARD_STREAM:
        from kinemime.pipeline.live.pose_streams.named_points import IteratorFeed, JsonLinesFeed

        return JsonLinesFeed() if isinstance(source, str) else IteratorFeed(source)
    if source.lower().startswith("vmc"):
        from kinemime.pipeline.live.pose_streams import vmc

        address = udp_address(source, vmc.DEFAULT_PORT, "vmc://HOST:PORT")
        if address.path or address.query:
            raise InputError(f"{source}: VMC has only an address to listen on. Write vmc://HOST:PORT.")
        return vmc.VmcFeed(address.host, address.port)

    from kinemime.pipeline.live.pose_streams import natnet

    address = udp_address(source, natnet.DEFAULT_PORT, _NATNET_FORM)
    options = dict(parse_qsl(address.query.lower(), keep_blank_values=True))
    if options not in ({}, {"up": "y"}, {"up": "z"}):
        raise InputError(f"{source}: Its only option is up=y or up=z. Write {_NATNET_FORM}.")
    return natnet.NatNetFeed(address.host, address.port, unquote(address.path), options.get("up"))
