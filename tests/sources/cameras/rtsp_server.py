"""An RTSP camera on loopback with sound and a password. It prints its port once it listens."""

import os
import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

Gst.init([])
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "videotestsrc is-live=true pattern=snow ! video/x-raw,format=I420,width=160,height=120,framerate=50/1 "
    "! jpegenc ! rtpjpegpay name=pay1 audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0"
)
factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
factory.add_role_from_structure(
    Gst.Structure.new_from_string("viewer,media.factory.access=true,media.factory.construct=true")
)
token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
auth = GstRtspServer.RTSPAuth()
auth.add_basic(auth.make_basic(os.environ["RTSP_USER"], os.environ["RTSP_PASSWORD"]), token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
server.set_auth(auth)
server.get_mount_points().add_factory("/spray", factory)
server.attach(None)
print(server.get_bound_port(), flush=True)
GLib.MainLoop().run()
