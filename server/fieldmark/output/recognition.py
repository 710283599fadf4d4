"""Tell Fieldmark's own output, of this release or an earlier one, from a user's file."""

import csv
import json
import re
from pathlib import Path

HEAD_BYTES = 2**16

RESULT = r"id,screen_name(?>,(?P<model>[^,]+)(,(?P=model)_[^,]+){2,})+,notes(,[^,]+_reason_*)*"
FIT = "supercritical,branching_factor,viral_score,K,theta,beta,c,N"
SPREAD = rf"cascades_*,{FIT}(,(size|gap|mark)_\w+)+"
SHARE_BASIS = "reason,model,method,labelled,.*,unanswered_failed"
# A table with a column added or taken away is the user's work.
HEADERS = (
    r"id,predictions(,warnings)?(,error)?(,posts,key(,deleted)?)?",
    rf"{RESULT},posts_*,key_*,deleted_*",
    rf"{RESULT}((,name_*)?,followers_*,posts_*(,reshares_made_*,reshares_received_*)?,influence_*,{SPREAD})?",
    "cascade_id,user_id,observed_seconds,observed_size(,stated_reshares,stated_seconds)?"
    rf",predicted_size,low,high(,basis)?,seismic_size(,hawkes_size,{FIT})?",
    rf"user_id,({SPREAD}|other_id,distance|influence,events)",
    "cascade_id,event,time,user_id,influence",
    r"hashtag,hour,last_hour,predicted,low,high(,note)?(,posts)?",
    rf"class,of,share,low,high(,{SHARE_BASIS}(,with_label)?)?",
    rf"by,group,class,of,share,low,high,{SHARE_BASIS},with_label,posts",
    "by,group,other_group,model,class,of,share,other_share,difference,low,high",
    "model,resharer,author,reshares,share,overall_share",
    r"model,accounts,unanswered,accuracy,macro_f1,calibration_error,auc,.*",
    r"offered_rate,rate,accounts,errors,p50,p95,p99,generator_cores,generator_limited",
    r"load,kind,.*,runs",
)
POLICY = rb'<meta http-equiv="Content-Security-Policy" content="default-src \'none\';[^>]*>\s*'
VIEWPORT = rb'<meta name="viewport"[^>]*>\s*'
PAGE = rb'\s*<!doctype html>\s*<html lang="en">\s*(<head>\s*)?<meta charset="utf-8">\s*'
STARTS = (
    rb"(id +screen_name|cascade_id|user_id|hashtag|model|offered_rate)  .*\n-+(  -+)+\r?\n",
    PAGE + POLICY + VIEWPORT + rb"<title>Fieldmark report: ",
    PAGE + VIEWPORT + POLICY + rb"<title>[^<]*: training report</title>",
    PAGE + VIEWPORT + rb"<title>Hashtag study</title>",
    rb'\{\s*"hashtags": \[\s*\{\s*"hashtag": ',
    rb"<\?xml[^>]*>\s*<gexf[^>]*>\s*<meta><creator>Fieldmark<",
    rb'\{\s*"fieldmark": "[^"]*",\s*"models": ',
    rb"Methods, written by Fieldmark\r?\n",
    rb"(?s)\x89PNG.{,64}Software\0Matplotlib",
)


def is_own_output(path: Path) -> bool:
    """An empty file counts, since it has nothing to lose."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if not head or any(re.match(start, head) for start in STARTS):
            return True
        header = ",".join(name.replace(",", " ") for name in column_names(path, head))
    except (OSError, ValueError, RecursionError, csv.Error, ModuleNotFoundError):
        return False
    return any(re.fullmatch(pattern, header) for pattern in HEADERS)


def column_names(path: Path, head: bytes) -> list[str]:
    if head.startswith(b"PAR1"):
        from pyarrow.parquet import read_schema

        return list(read_schema(path).names)
    line = head.partition(b"\n")[0].decode()
    return list(json.loads(line)) if line.startswith("{") else next(csv.reader([line]), [])
