"""The Hugging Face Hub, as far as `huggingface_hub` and `datasets` use it for a dataset.

Parquet files arrive by LFS. The real Hub prefers Xet, which HF_HUB_DISABLE_XET turns off.
"""

import base64
import hashlib
import json
import re
from urllib.parse import unquote, urlsplit

import yaml

from tests.stand_ins.server import Response, StandIn

TOKEN = "hf_standIn0123456789"
_PATH = re.compile(
    r"(/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?(?:/([\w-]+)(?:/([^/]+)(?:/(.*))?)?)?"
)


def missing(code, status=404):
    return Response(status, {"error": code}, {"X-Error-Code": code})


class HostedDataset:
    def __init__(self, private, files=None):
        self.private = private
        self.commits = {}
        self.refs = {}
        self.commit(files or {".gitattributes": b"*.parquet filter=lfs\n"})

    def commit(self, files):
        sha = hashlib.sha1(repr((self.refs.get("main"), files)).encode()).hexdigest()
        self.commits[sha] = self.commits.get(self.refs.get("main"), {}) | files
        self.refs["main"] = sha
        return sha


class HubServer(StandIn):
    def __init__(self):
        super().__init__()
        self.datasets = {}
        self._large_files = {}

    @property
    def variables(self):
        """For Bugquarry, and for `datasets`."""
        ours = {"BUGQUARRY_HUB_ENDPOINT": self.url, "HF_TOKEN": TOKEN}
        return ours | {"HF_ENDPOINT": self.url, "HF_HUB_DISABLE_XET": "1"}

    def decode(self, sent):
        return sent

    def answer(self, request):
        path = urlsplit(request.path).path
        if path.startswith("/lfs/"):
            self._large_files[hashlib.sha256(request.body).hexdigest()] = request.body
            return Response(200)
        if path == "/api/validate-yaml":
            card = yaml.safe_load(json.loads(request.body)["content"].split("---\n")[1])
            return Response(200 if card["configs"] else 400, {"errors": []})
        is_known = request.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/repos/create":
            return self._create(json.loads(request.body)) if is_known else missing("Token", 401)
        found = _PATH.fullmatch(path)
        dataset = found and self.datasets.get(found[2])
        if not dataset or (dataset.private and not is_known):
            return missing("RepoNotFound", 404 if is_known else 401)
        _, name, action, revision, file = found.groups()
        if action == "info":
            return self._lfs_batch(json.loads(request.body))
        revision = unquote(revision or "main")
        sha = dataset.refs.get(revision, revision)
        if sha not in dataset.commits:
            return missing("RevisionNotFound")
        if action in ("preupload", "commit", "tag"):
            write = getattr(self, f"_{action}")
            return write(name, sha, request.body) if is_known else missing("Token", 401)
        return self._read(name, sha, action, unquote(file or ""), request)

    def _create(self, body):
        name = f"{body['organization']}/{body['name']}"
        is_private = body.get("private") or body.get("visibility") == "private"
        self.datasets[name] = HostedDataset(is_private)
        return Response(200, {"url": f"{self.url}/datasets/{name}"})

    def _preupload(self, _name, _sha, body):
        paths = [file["path"] for file in json.loads(body)["files"]]
        modes = {path: "lfs" if path.endswith(".parquet") else "regular" for path in paths}
        files = [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]
        return Response(200, {"files": files})

    def _lfs_batch(self, body):
        upload = {"upload": {"href": f"{self.url}/lfs/new"}}
        objects = [each | {"actions": upload} for each in body["objects"]]
        return Response(200, {"transfer": "basic", "objects": objects})

    def _commit(self, name, head, body):
        header, *operations = (json.loads(line)["value"] for line in body.splitlines())
        if header.get("parentCommit", head) != head:
            return Response(412, {"error": "A commit has happened since."})
        files = {}
        for each in operations:
            content = self._large_files.get(each.get("oid"))
            files[each["path"]] = content or base64.b64decode(each["content"])
        sha = self.datasets[name].commit(files)
        address = f"{self.url}/datasets/{name}/commit/{sha}"
        return Response(200, {"commitOid": sha, "commitUrl": address})

    def _tag(self, name, sha, body):
        refs = self.datasets[name].refs
        tag = json.loads(body)["tag"]
        if tag in refs:
            return Response(409, {"error": "The tag exists."})
        refs[tag] = sha
        return Response(200, {})

    def _read(self, name, sha, action, file, request):
        files = self.datasets[name].commits[sha]
        if action in (None, "revision"):
            siblings = [{"rfilename": path} for path in files]
            return Response(200, {"id": name, "sha": sha, "siblings": siblings})
        hashes = {path: hashlib.sha1(content).hexdigest() for path, content in files.items()}
        if action in ("tree", "paths-info") and not file:
            asked = unquote(request.body.decode()) if action == "paths-info" else "".join(files)
            listing = [
                {"type": "file", "path": path, "size": len(content), "oid": hashes[path]}
                for path, content in files.items()
                if path in asked
            ]
            return Response(200, json.dumps(listing).encode())
        if action != "resolve" or file not in files:
            return Response(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        return Response(200, files[file], {"ETag": f'"{hashes[file]}"', "X-Repo-Commit": sha})
