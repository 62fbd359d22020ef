from qassay._views.base import View
from qassay.analyses.record import ResultRecord
RECORD = ResultRecord(view=View, text=lambda r,c: [])
