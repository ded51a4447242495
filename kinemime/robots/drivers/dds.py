"""A DDS participant on the one network interface that the user named."""

import ipaddress
import socket
from typing import Any
from weakref import WeakValueDictionary
from xml.etree.ElementTree import Element, tostring

from kinemime.motion.errors import InputError, MissingExtraError
from kinemime.robots.drivers.markup import element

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
MOST_DOMAIN = 232
_FAST_DDS = "1.15"  # its vendor id
_CLASSIC_ENCODING = Policy.DataRepresentation(use_cdrv0_representation=True)
# A process can set a domain up only once, and a stand-in may share it with its driver.
_domains: WeakValueDictionary[tuple[str, int], Domain] = WeakValueDictionary()


def is_loopback(interface: str) -> bool:
    address = _address(interface)
    return address.is_loopback if address else interface in ("lo", "lo0")


def _address(interface: str) -> ipaddress.IPv4Address | None:
    try:
        return ipaddress.IPv4Address(interface)
    except ValueError:
        return None


def check_interface(interface: str) -> None:
    names = [name for _, name in socket.if_nameindex()]
    if interface not in names and not _address(interface):
        raise InputError(f"{interface}: there is no such network interface. Choose from: {', '.join(names)}.")


def configuration(interface: str) -> str:
    """On loopback multicast is off, and peers are looked for there alone."""
    top = Element("CycloneDDS")
    domain = element(top, "Domain", Id="any")
    general = element(domain, "General")
    element(
        element(general, "Interfaces"), "NetworkInterface", **{"address" if _address(interface) else "name": interface}
    )
    if is_loopback(interface):
        element(general, "AllowMulticast").text = "false"
        discovery = element(domain, "Discovery")
        element(discovery, "ParticipantIndex").text = "auto"
        element(discovery, "MaxAutoParticipantIndex").text = "32"
        element(element(discovery, "Peers"), "Peer", Address="127.0.0.1")
    # Cyclone takes the way that Fast DDS 3 describes types for invalid, and would then never match with it.
    element(element(domain, "Compatibility"), "IgnoreTypeInformation").text = _FAST_DDS
    return tostring(top, "unicode")


class Network:
    """Its readers and writers hear only other participants, and go when it is closed."""

    def __init__(self, interface: str, domain: int) -> None:
        interface = "127.0.0.1" if is_loopback(interface) else interface
        try:
            self._domain = _domains.get((interface, domain)) or Domain(domain, configuration(interface))
        except DDSException:
            raise InputError(
                f"{interface}: DDS does not start here. Name an interface of this computer that is up and has an "
                "IPv4 address, and not the robot's address."
            ) from None
        _domains[interface, domain] = self._domain
        self._participant = DomainParticipant(domain)

    def reader(self, topic: str, kind: Any, *, depth: int = 1) -> DataReader:
        """It keeps the newest `depth` messages, of reliable and best-effort writers alike."""
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        return DataReader(self._participant, Topic(self._participant, topic, kind), qos + Qos(_CLASSIC_ENCODING))

    def writer(self, topic: str, kind: Any) -> DataWriter:
        """It suits either kind of reader, never blocks, and never repeats a message that a newer one has replaced."""
        qos = Qos(Policy.Reliability.Reliable(0), Policy.History.KeepLast(1), _CLASSIC_ENCODING)
        return DataWriter(self._participant, Topic(self._participant, topic, kind), qos)

    def close(self) -> None:
        self._participant.__del__()
        del self._participant, self._domain


def take(reader: DataReader, most: int = 1) -> list[Any]:
    """The messages that have come, oldest first, without the notices of writers that have left."""
    return [sample for sample in reader.take(most) if sample.sample_info.valid_data]
