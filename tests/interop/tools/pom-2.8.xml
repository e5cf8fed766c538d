<!-- Kafka's Java client of 2021, for `install kafka-2.8` to fetch. Nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tierlog</groupId>
  <artifactId>kafka-2.8</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <kafka.version>2.8.2</kafka.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-clients</artifactId>
      <version>${kafka.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-slf4j-impl</artifactId>
      <version>2.25.5</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
