import ssl

from coord.backend import Connection, broker
from coord.base import environment


def test_celery_takes_json_only_checks_certificates_and_ignores_other_apps(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "amqp://elsewhere")
    conf = broker.app("rediss://host:1/2?password=hunter2").conf
    assert (conf.accept_content, conf.broker_url) == (["json"], "redis://:hunter2@host:1/2")
    assert conf.broker_use_ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    assert "hunter2" not in str(conf.table(censored=True))


def test_password_from_its_own_variable_may_hold_any_character(monkeypatch):
    monkeypatch.setenv("COORD_REDIS_URL", "redis://redis:6379/0")
    monkeypatch.setenv("COORD_REDIS_PASSWORD", "a/b@c#d%20")
    found = Connection(environment.redis_url()).redis.connection_pool.connection_kwargs
    assert (found["host"], found["password"]) == ("redis", "a/b@c#d%20")
