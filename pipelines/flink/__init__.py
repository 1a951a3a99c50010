"""What it takes to run the transforms on Apache Flink, through the job server of Beam."""
