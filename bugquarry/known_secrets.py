"""The secrets that this process has met. `bugquarry.secrets` decides what counts as one."""

import re

HIDDEN = "[secret]"


class KnownSecrets:
    """Texts to remove from whatever is shown or stored. Other threads may add to it at any time."""

    def __init__(self) -> None:
        self.replacements: dict[str, str] = {}
        """What to put in place of each secret, wherever it stands."""
        self.short_secrets: set[str] = set()
        """These are removed only where they stand as a word of their own."""

    def remove_from(self, text: str) -> str:
        """Return the text without any of the secrets."""
        present = [secret for secret in tuple(self.replacements) if secret in text]
        for secret in sorted(present, key=len, reverse=True):
            text = text.replace(secret, self.replacements[secret])
        for secret in tuple(self.short_secrets):
            if secret in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", HIDDEN, text)
        return text


known_secrets = KnownSecrets()
