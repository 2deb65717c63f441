import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from gen_tests.protocol import wire
from gen_tests.supervisor.groups.hosts.link import Link
from gen_tests.supervisor.groups.hosts.messages import Log


def connect(agents_key):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        head = pool.submit(lambda: Link(listener.accept()[0], "key", is_head=True))
        return Link(socket.create_connection(listener.getsockname()), agents_key, is_head=False), head.result()


def test_messages_arrive_until_it_is_closed():
    agent, head = connect("key")
    agent.send(Log(1, "text"))
    agent.close()
    assert (head.receive(), head.receive()) == (Log(1, "text"), None)


def test_another_tests_agent_is_refused():
    with pytest.raises(ConnectionRefusedError, match="no part of this test"):
        connect("other")


@pytest.mark.parametrize("meddling", ["forged", "changed", "repeated", "sent back"])
def test_each_message_is_authenticated(meddling, monkeypatch):
    agent, head = connect("key")
    sent, send = [], agent._connection.send_bytes
    monkeypatch.setattr(agent._connection, "send_bytes", sent.append)
    agent.send(Log(1, "true"))
    if meddling == "repeated":
        send(sent[0])
        assert head.receive() == Log(1, "true")
    if meddling == "sent back":
        head._connection.send_bytes(sent[0])
        assert agent.receive() is None
        return
    send({"forged": wire.encode(Log(1, "true")), "changed": sent[0].replace(b"true", b"fake")}.get(meddling, sent[0]))
    assert (head.receive(), head.receive()) == (None, None)
