"""Everything that Fieldmark does, as functions. The commands and the web app call these.

A function imports its slow dependencies itself, so that it loads only what it needs.
"""

from fieldmark.api.classification import classify as classify
from fieldmark.api.classification import classify_frame as classify_frame
from fieldmark.api.classification import classify_to_file as classify_to_file
from fieldmark.api.distributed import BatchClassifier as BatchClassifier
from fieldmark.api.distributed import classify_on_ray as classify_on_ray
from fieldmark.api.inputs import open_input as open_input
from fieldmark.api.inputs import read as read
from fieldmark.api.inspection import inspect as inspect
from fieldmark.api.labelling import evaluate as evaluate
from fieldmark.api.labelling import labels as labels
from fieldmark.api.labelling import train as train
from fieldmark.api.lookups import read_handles as read_handles
from fieldmark.api.model_folders import build_model as build_model
from fieldmark.api.model_folders import compare_models as compare_models
from fieldmark.api.model_folders import import_model as import_model
from fieldmark.api.models import list_models as list_models
from fieldmark.api.models import open_models as open_models
from fieldmark.api.reports import analyze as analyze
from fieldmark.api.spread import cascades as cascades
from fieldmark.api.spread import forecast as forecast
from fieldmark.api.spread import influence as influence
from fieldmark.api.streams import read_kafka_settings as read_kafka_settings
from fieldmark.api.streams import stream as stream
from fieldmark.api.streams import stream_to as stream_to
from fieldmark.engine.classifier import SHIPPED as SHIPPED
from fieldmark.engine.classifier import Classifier as Classifier
from fieldmark.feeds.endpoints import Jetstream as Jetstream
from fieldmark.feeds.endpoints import KafkaTopic as KafkaTopic
from fieldmark.readers.log import Summary as Summary
from fieldmark.readers.observations.rows.cells import parse_account_count as parse_account_count
from fieldmark.readers.reading import Reading as Reading
