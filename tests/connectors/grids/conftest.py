import pytest

# Unbalanced, with a regulator, a switch, laterals, a delta load, and a sensor's worth of low voltage.
MASTER = """
Clear
New Circuit.test basekv=69 bus1=hv mvasc3=900 mvasc1=800
New Transformer.sub buses=[hv head] conns=[delta wye] kvs=[69 12.47] kvas=[10000 10000] xhl=7 %loadloss=0.8
Redirect codes.dss
New Line.l1 bus1=head bus2=a linecode=three length=1.2 units=km
New Transformer.reg buses=[a ar] kvs=[12.47 12.47] kvas=[9000 9000] xhl=0.1
New RegControl.reg transformer=reg winding=2 vreg=124 band=2 ptratio=60
New Line.l2 bus1=ar bus2=b linecode=three length=900 units=m
New Line.sw bus1=b bus2=b2 switch=yes
New Line.l3 bus1=b2 bus2=c linecode=three length=1.5 units=km
New Line.l4 bus1=b.2 bus2=lateral.2 linecode=one length=2000 units=ft
New Transformer.lv buses=[c low] conns=[delta wye] kvs=[12.47 0.48] kvas=[500 500] xhl=4
New Load.a bus1=a kv=12.47 kw=900 pf=0.9
New Load.b bus1=b.1.3 phases=1 conn=delta kv=12.47 kw=400 pf=0.9 model=5
New Load.c bus1=c conn=delta kv=12.47 kw=700 pf=0.95 model=2
New Load.lateral bus1=lateral.2 phases=1 kv=7.2 kw=250 pf=0.92
New Load.low bus1=low kv=0.48 kw=200 pf=0.9
New Capacitor.c bus1=c kv=12.47 kvar=600
Set VoltageBases=[69 12.47 0.48]
CalcV
Solve
"""
CODES = """
/* Ohms per kilometre
   at 60 Hz */
New LineCode.three nphases=3 units=km
~ rmatrix=[0.29 | 0.10 0.28 | 0.09 0.10 0.29] xmatrix=[0.66 | 0.31 0.68 | 0.24 0.26 0.67]
New LineCode.one nphases=1 units=km rmatrix=[0.83] xmatrix=[0.84]
"""


@pytest.fixture
def master(tmp_path):
    (tmp_path / "codes.dss").write_text(CODES)
    (tmp_path / "master.dss").write_text(MASTER)
    return tmp_path / "master.dss"


@pytest.fixture
def sensors(tmp_path):
    (tmp_path / "sensors.csv").write_text("sensor,bus\npmu-a,A\npmu-lateral,lateral\npmu-low,low\n")
    return tmp_path / "sensors.csv"
