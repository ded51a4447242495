"""A DDS participant on the one network interface that the user named."""

import os
import socket
import sys
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any
from weakref import WeakValueDictionary
from xml.etree.ElementTree import Element, tostring

import psutil

from kinemime.common.errors import InputError, MissingExtraError
from kinemime.robots.drivers.xml_tree import element

try:
    from cyclonedds.core import DDSException
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.pub import DataWriter
    from cyclonedds.qos import Policy, Qos
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
except ImportError:
    raise MissingExtraError("A driver that speaks DDS", "dds") from None

INTERFACE_HINT = "network interface, such as eth0 or this computer's own address on it,"
MAX_DOMAIN = 232
_LOOPBACK = "127.0.0.1"
_MAX_PARTICIPANT_INDEX = 32  # index, on loopback
_FAST_DDS = "1.15"  # its vendor id
_CLASSIC_ENCODING = Policy.DataRepresentation(use_cdrv0_representation=True)
_MONITOR_TAG = Policy.Userdata(b"kinemime=watching;")
# A process can set a domain up only once, and a stand-in may share it with its driver.
_domains: WeakValueDictionary[tuple[str, int], Domain] = WeakValueDictionary()


def is_loopback(interface: str) -> bool:
    return _address(interface).is_loopback


def check_interface(interface: str) -> None:
    _address(interface)


def _address(interface: str) -> IPv4Address:
    """The address of an interface that is given by it, or by the name that users see: "Ethernet 2" on Windows."""
    with suppress(ValueError):
        return IPv4Address(_LOOPBACK if interface in ("lo", "lo0") else interface)
    interfaces = psutil.net_if_addrs()
    if interface not in interfaces:
        raise InputError(f"{interface}: there is no such network interface. Choose from: {', '.join(interfaces)}.")
    for entry in interfaces[interface]:
        if entry.family == socket.AF_INET:
            return IPv4Address(entry.address)
    raise InputError(f"{interface}: it has no IPv4 address. Check its cable, and give it one in the robot's network.")


def configuration(interface: str) -> str:
    """Cyclone's XML configuration. On loopback, multicast is off and peers are discovered there alone."""
    root = Element("CycloneDDS")
    domain = element(root, "Domain", Id="any")
    general = element(domain, "General")
    # By address, since Cyclone's configuration takes only ASCII, and Windows' names need not be.
    element(element(general, "Interfaces"), "NetworkInterface", address=str(_address(interface)))
    if is_loopback(interface):
        element(general, "AllowMulticast").text = "false"
        discovery = element(domain, "Discovery")
        element(discovery, "ParticipantIndex").text = "auto"
        element(discovery, "MaxAutoParticipantIndex").text = str(_MAX_PARTICIPANT_INDEX)
        element(element(discovery, "Peers"), "Peer", Address=_LOOPBACK)
    # Cyclone takes the way that Fast DDS 3 describes types for invalid, and would then never match with it.
    element(element(domain, "Compatibility"), "IgnoreTypeInformation").text = _FAST_DDS
    return tostring(root, "unicode")


def _listen_on_loopback_only(domain: int) -> None:
    """Cyclone 11.0 binds its receiving sockets to every interface, and has no setting against that.

    Linux narrows a UDP socket's address to loopback when it is connected there, and takes port 0 for any sender.
    """
    first_port = 7410 + 250 * domain  # the standard's ports for unicast, two to a participant
    ports = range(first_port, first_port + 2 * (_MAX_PARTICIPANT_INDEX + 1))
    for found in psutil.Process().net_connections("udp4"):
        if found.laddr.port in ports:
            with socket.socket(fileno=os.dup(found.fd)) as receiver:
                receiver.connect((_LOOPBACK, 0))


def _new_domain(address: str, number: int) -> Domain:
    domain = Domain(number, configuration(address))
    if address == _LOOPBACK and sys.platform == "linux":
        _listen_on_loopback_only(number)
    return domain


class Network:
    """One participant. Its readers ignore its own writers, and both are deleted when it is closed."""

    def __init__(self, interface: str, domain: int) -> None:
        address = _LOOPBACK if is_loopback(interface) else str(_address(interface))
        try:
            self._domain = _domains.get((address, domain)) or _new_domain(address, domain)
        except DDSException:
            raise InputError(
                f"{interface}: DDS does not start here. Name an interface of this computer that is up and has an "
                "IPv4 address, and not the robot's address."
            ) from None
        _domains[address, domain] = self._domain
        self._participant = DomainParticipant(domain)

    def reader(self, topic: str, message_type: Any, *, depth: int = 1, is_monitor: bool = False) -> DataReader:
        """It keeps the newest `depth` messages, of reliable and best-effort writers alike.

        A monitor only looks for other programs' commands, and does not count in `has_subscriber`.
        """
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        qos += Qos(_CLASSIC_ENCODING, _MONITOR_TAG) if is_monitor else Qos(_CLASSIC_ENCODING)
        return DataReader(self._participant, Topic(self._participant, topic, message_type), qos)

    def writer(self, topic: str, message_type: Any) -> DataWriter:
        """It suits either kind of reader, never blocks, and never repeats a message that a newer one has replaced."""
        qos = Qos(Policy.Reliability.Reliable(0), Policy.History.KeepLast(1), _CLASSIC_ENCODING)
        return DataWriter(self._participant, Topic(self._participant, topic, message_type), qos)

    def close(self) -> None:
        self._participant.__del__()
        del self._participant, self._domain


def take(reader: DataReader, max_count: int = 1) -> list[Any]:
    """The messages that have come, oldest first, without the notices of writers that have left."""
    return [sample for sample in reader.take(max_count) if sample.sample_info.valid_data]


def has_subscriber(writer: DataWriter) -> bool:
    """Whether any reader but a monitor is matched. It takes about 0.1 ms for each reader."""
    readers = (writer.get_matched_subscription_data(handle) for handle in writer.get_matched_subscriptions())
    return any(reader and _MONITOR_TAG not in reader.qos for reader in readers)
