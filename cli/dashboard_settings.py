"""The settings that `toolshake dashboard` shares with `serve`."""

from pydantic import SecretStr

from ..proxy import Settings
from ..proxy.settings import Names
from ..store.settings import RecordSettings


class DashboardSettings(RecordSettings):
    rules: Names = Settings.model_fields["rules"].default
    admin_token: SecretStr = SecretStr("")
